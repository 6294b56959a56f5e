//! Limits and escapes rows, for the console and the commands alike.

use downpour_destination::RowStream;
use futures::TryStreamExt;

/// The first `limit` rows, or all of them. Reads no further than it must.
pub fn at_most(rows: RowStream, limit: Option<u64>) -> RowStream {
    let state = (rows, limit.unwrap_or(u64::MAX));
    Box::pin(futures::stream::try_unfold(
        state,
        async |(mut rows, left)| {
            let next = if left == 0 {
                None
            } else {
                rows.try_next().await?
            };
            Ok(next.map(|batch| {
                let taken = left.min(batch.num_rows() as u64);
                (batch.slice(0, taken as usize), (rows, left - taken))
            }))
        },
    ))
}

/// Quotes text that a spreadsheet would run: a web form can put `=HYPERLINK(...)` into a name.
pub fn formula_escaped(text: String) -> String {
    let is_number = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || c == '.');
    let starts_formula =
        text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if starts_formula && !text.strip_prefix('-').is_some_and(is_number) {
        format!("'{text}")
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_spreadsheet_would_run_is_defused() {
        for formula in ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", "\r=1"] {
            assert_eq!(formula_escaped(formula.into()), format!("'{formula}"));
        }
        for plain in ["-12.5", "a=b", "", "00720"] {
            assert_eq!(formula_escaped(plain.into()), plain);
        }
    }
}
