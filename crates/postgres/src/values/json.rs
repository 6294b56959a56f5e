//! One spelling for all the JSON texts that `jsonb` does not tell apart.

use std::collections::BTreeMap;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::sql::without_nul;

const DEEPEST: usize = 200;
/// The limits of `numeric`, which holds the numbers.
const MOST_WHOLE_DIGITS: i64 = 131_072;
const MOST_DECIMALS: i64 = 16_383;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Canonical {
    pub text: String,
    pub had_nul: bool,
    pub had_repeated_key: bool,
}

/// No spaces, keys in the server's order, and numbers without exponents. `None` if it is not JSON,
/// or not such as the server accepts.
pub fn canonical(text: &str) -> Option<Canonical> {
    let mut canonical = Canonical::default();
    canonical.push(serde_json::from_str(text).ok()?, 0)?;
    Some(canonical)
}

impl Canonical {
    fn push(&mut self, value: &RawValue, depth: usize) -> Option<()> {
        let json = value.get();
        match json.as_bytes()[0] {
            _ if depth > DEEPEST => return None,
            b'{' => self.push_object(json, depth)?,
            b'[' => {
                let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
                self.text.push('[');
                for (at, item) in items.into_iter().enumerate() {
                    self.text.push_str(if at > 0 { "," } else { "" });
                    self.push(item, depth + 1)?;
                }
                self.text.push(']');
            }
            b'"' => {
                let text = self.held(serde_json::from_str(json).ok()?);
                self.text.push_str(&serde_json::to_string(&text).ok()?);
            }
            b't' | b'f' | b'n' => self.text.push_str(json),
            _ => self.text.push_str(&plain_number(json)?),
        }
        Some(())
    }

    fn push_object(&mut self, json: &str, depth: usize) -> Option<()> {
        let mut members = BTreeMap::new();
        for (key, value) in serde_json::Deserializer::from_str(json)
            .deserialize_map(Members)
            .ok()?
        {
            let key = self.held(key);
            self.had_repeated_key |= members.insert((key.len(), key), value).is_some();
        }
        self.text.push('{');
        for (at, ((_, key), value)) in members.into_iter().enumerate() {
            self.text.push_str(if at > 0 { "," } else { "" });
            self.text.push_str(&serde_json::to_string(&key).ok()?);
            self.text.push(':');
            self.push(value, depth + 1)?;
        }
        self.text.push('}');
        Some(())
    }

    fn held(&mut self, text: String) -> String {
        self.had_nul |= text.contains('\0');
        without_nul(&text).into()
    }
}

/// Keeps every digit, as in `1.50e1` to `15.0`.
fn plain_number(json: &str) -> Option<String> {
    let (mantissa, exponent) = json.split_once(['e', 'E']).unwrap_or((json, "0"));
    let unsigned = mantissa.trim_start_matches('-');
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let decimals = fraction.len() as i64 - i64::from(exponent.parse::<i32>().ok()?);
    let digits = format!("{whole}{fraction}");
    let digits = digits.trim_start_matches('0');
    if decimals > MOST_DECIMALS || digits.len() as i64 - decimals > MOST_WHOLE_DIGITS {
        return None;
    }
    let sign = if digits.is_empty() {
        ""
    } else {
        &mantissa[..mantissa.len() - unsigned.len()]
    };
    let places = decimals.unsigned_abs() as usize;
    Some(match decimals {
        ..=0 if digits.is_empty() => "0".into(),
        ..=0 => format!("{sign}{digits}{}", "0".repeat(places)),
        _ => {
            let padded = "0".repeat((places + 1).saturating_sub(digits.len())) + digits;
            let (whole, fraction) = padded.split_at(padded.len() - places);
            format!("{sign}{whole}.{fraction}")
        }
    })
}

/// An object's members, repeated keys included.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
