//! Suggestions for names that were mistyped.

/// The candidate that `typed` most likely stands for, if any is close.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let (lower, candidates) = (typed.to_lowercase(), Vec::from_iter(candidates));
    // `secret` is far from `client_secret` by edits, yet plainly means it.
    let is_part = |candidate: &&str| {
        let other = candidate.to_lowercase();
        lower.len().min(other.len()) >= 3 && (other.contains(&lower) || lower.contains(&other))
    };
    let closest_part = || {
        candidates
            .iter()
            .copied()
            .filter(is_part)
            .min_by_key(|it| it.len().abs_diff(typed.len()))
    };
    downpour_expr::nearest(typed, candidates.iter().map(|it| (*it, *it))).or_else(closest_part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slips_and_parts_find_their_name_and_strangers_find_none() {
        let names = ["client_id", "client_secret", "url"];
        assert_eq!(nearest("cleint_id", names), Some("client_id"));
        assert_eq!(nearest("ClientSecret", names), Some("client_secret"));
        assert_eq!(nearest("secret", names), Some("client_secret"));
        assert_eq!(nearest("instance_url", names), Some("url"));
        assert_eq!(nearest("colour", names), None);
    }
}
