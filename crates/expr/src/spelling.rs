//! Suggestions for names that were mistyped.

const LEAST_LIKENESS: f64 = 0.6;

/// What the name most like `typed` stands for, if any is close. Of equals the last wins.
pub fn nearest<'a, T>(typed: &str, names: impl IntoIterator<Item = (&'a str, T)>) -> Option<T> {
    let typed = typed.to_lowercase();
    let likeness =
        |name: &str| strsim::normalized_damerau_levenshtein(&typed, &name.to_lowercase());
    let scored = names
        .into_iter()
        .map(|(name, meant)| (likeness(name), meant));
    let close = scored.filter(|(likeness, _)| *likeness >= LEAST_LIKENESS);
    close
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, meant)| meant)
}
