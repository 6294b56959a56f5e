//! Names and text as SQL spells them.

use std::borrow::Cow;

use aws_lc_rs::digest::{SHA256, digest};

/// The server cuts longer names short, which would make some of them equal.
pub const LONGEST_NAME: usize = 63;
const KEPT_BYTES: usize = 50;

/// The name itself if it fits, or else its start, `_` and 12 hex digits of its SHA-256.
pub fn shorten(name: &str) -> String {
    if name.len() <= LONGEST_NAME {
        return name.into();
    }
    let hash = digest(&SHA256, name.as_bytes());
    let hex = hash.as_ref()[..6].iter().map(|byte| format!("{byte:02x}"));
    let start = &name[..name.floor_char_boundary(KEPT_BYTES)];
    format!("{start}_{}", hex.collect::<String>())
}

pub fn identifier(name: &str) -> String {
    format!("\"{}\"", shorten(name).replace('"', "\"\""))
}

/// The server's text cannot hold NUL.
pub fn without_nul(text: &str) -> Cow<'_, str> {
    match text.contains('\0') {
        true => text.replace('\0', "\u{fffd}").into(),
        false => text.into(),
    }
}

/// Means the same whatever `standard_conforming_strings` is.
pub fn literal(text: &str) -> String {
    let text = without_nul(text);
    format!("E'{}'", text.replace('\\', "\\\\").replace('\'', "''"))
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    Vec::from_iter(items).join(", ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_name_keeps_its_start_and_gets_a_hash() {
        assert_eq!(shorten(&"a".repeat(63)), "a".repeat(63));
        // As `sha256sum` gives it for 64 times `a`.
        assert_eq!(shorten(&"a".repeat(64)), "a".repeat(50) + "_ffe054fe7ae0");
        assert!(shorten(&"€".repeat(30)).starts_with(&("€".repeat(16) + "_")));
    }
}
