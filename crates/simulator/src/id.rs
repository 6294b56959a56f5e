//! Record Ids and the way an org hands them out.

use std::fmt;
use std::str::FromStr;

use fastrand::Rng;

const DIGITS: &[u8; 62] = b"0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
const SUFFIX: &[u8; 32] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ012345";

pub(crate) type Prefix = [u8; 3];

/// An 18-character record Id. Ids order as Salesforce orders them, by their bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id([u8; 18]);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not a Salesforce Id of 15 characters, or of 18 with the right suffix")]
pub struct InvalidId(String);

impl Id {
    /// What a row shows that has no Id of its own.
    pub const NULL: Self = Self(*b"000000000000000AAA");
    pub(crate) const MIN: Self = Self([b'0'; 18]);
    pub(crate) const MAX: Self = Self([b'z'; 18]);

    pub(crate) fn new(prefix: Prefix, pod: [u8; 3], mut number: u64) -> Self {
        let mut bytes = [b'0'; 18];
        bytes[..3].copy_from_slice(&prefix);
        bytes[3..6].copy_from_slice(&pod);
        for byte in bytes[6..15].iter_mut().rev() {
            *byte = DIGITS[(number % 62) as usize];
            number /= 62;
        }
        Self::with_suffix(bytes)
    }

    /// A well-formed Id for something that is not a stored row.
    pub(crate) fn random(prefix: Prefix, rng: &mut Rng) -> Self {
        Self::new(prefix, *b"5g0", rng.u64(1 << 20..1 << 40))
    }

    fn with_suffix(mut bytes: [u8; 18]) -> Self {
        for group in 0..3 {
            let capitals = (0..5).filter(|bit| bytes[group * 5 + bit].is_ascii_uppercase());
            bytes[15 + group] = SUFFIX[capitals.map(|bit| 1 << bit).sum::<usize>()];
        }
        Self(bytes)
    }

    pub fn as_str(&self) -> &str {
        str::from_utf8(&self.0).expect("an Id is ASCII")
    }

    pub(crate) fn prefix(self) -> Prefix {
        [self.0[0], self.0[1], self.0[2]]
    }
}

impl FromStr for Id {
    type Err = InvalidId;

    fn from_str(text: &str) -> Result<Self, InvalidId> {
        if matches!(text.len(), 15 | 18) && text.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            let mut bytes = [0; 18];
            bytes[..15].copy_from_slice(&text.as_bytes()[..15]);
            let id = Self::with_suffix(bytes);
            if id.0.starts_with(text.as_bytes()) {
                return Ok(id);
            }
        }
        Err(InvalidId(text.to_owned()))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl AsRef<str> for Id {
    fn as_ref(&self) -> &str {
        self.as_str()
    }
}

/// The key prefix of the nth object that has none of its own: `a00`, `a01` and so on.
pub(crate) fn custom_prefix(n: usize) -> Prefix {
    [b'a', DIGITS[n / 62 % 62], DIGITS[n % 62]]
}

/// Several application servers each hold a block of numbers, so Ids have gaps and do not follow
/// creation order. No number is used twice in an org.
pub(crate) struct IdSource {
    blocks: [([u8; 3], std::ops::Range<u64>); 4],
    unreserved: u64,
}

impl IdSource {
    pub fn new(rng: &mut Rng) -> Self {
        Self {
            blocks: [*b"5g0", *b"5g0", *b"Hs0", *b"aj1"].map(|pod| (pod, 0..0)),
            unreserved: rng.u64(1 << 24..1 << 34),
        }
    }

    pub fn next(&mut self, prefix: Prefix, rng: &mut Rng) -> Id {
        let (pod, block) = &mut self.blocks[rng.usize(..4)];
        if block.is_empty() {
            let start = self.unreserved + rng.u64(..100_000);
            self.unreserved = start + rng.u64(20..500);
            *block = start..self.unreserved;
        }
        block.start += 1;
        Id::new(prefix, *pod, block.start - 1)
    }
}
