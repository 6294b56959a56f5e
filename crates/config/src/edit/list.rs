//! Lists that run over several lines, whose comments belong to their items.

use toml_edit::{Array, Value};

use super::comments::text;
use super::selection::plain;

const WIDEST: usize = 90;
const INDENT: &str = "\n    ";

/// An item with the lines above it, and the rest of its own line.
struct Line {
    above: String,
    value: Value,
    after: String,
}

pub fn has_lines(list: &Array) -> bool {
    list.clone()
        .into_iter()
        .any(|item| text(item.decor().prefix()).contains('\n'))
        || text(Some(list.trailing())).contains('\n')
}

/// A long list gets a line for each item.
pub fn laid_out(value: Value) -> Value {
    match value {
        Value::Array(list) if list.to_string().len() > WIDEST => merged(&Array::new(), list).into(),
        value => value,
    }
}

/// The items of `new`, a line each, with the comments that they had in `old`.
pub fn merged(old: &Array, new: Array) -> Array {
    // The rest of an item's line is stored as the start of what follows it.
    let last_suffix = old
        .iter()
        .last()
        .map_or("", |item| text(item.decor().suffix()));
    let end = format!("{last_suffix}{}", text(Some(old.trailing())));
    let gaps = old.iter().map(|item| text(item.decor().prefix()));
    let gaps: Vec<_> = gaps.chain([end.as_str()]).map(at_line_end).collect();
    let line = |(at, value): (usize, &Value)| Line {
        above: gaps[at].1.into(),
        value: value.clone(),
        after: gaps[at + 1].0.into(),
    };
    let mut lines: Vec<Line> = old.iter().enumerate().map(line).collect();
    let indent = lines
        .iter()
        .find_map(|line| Some(line.above[line.above.rfind('\n')?..].to_owned()));
    let indent = indent.unwrap_or(INDENT.into());

    let (mut list, mut open_line) = (Array::new(), gaps[0].0.to_owned());
    for value in new {
        let line = match lines
            .iter()
            .position(|line| plain(&line.value) == plain(&value))
        {
            Some(at) => lines.remove(at),
            None => Line {
                above: String::new(),
                value,
                after: String::new(),
            },
        };
        let above = if line.above.is_empty() {
            &indent
        } else {
            &line.above
        };
        list.push_formatted(line.value.decorated(open_line + above, ""));
        open_line = line.after;
    }
    let below = gaps[old.len()].1;
    list.set_trailing(open_line + if below.is_empty() { "\n" } else { below });
    list.set_trailing_comma(!list.is_empty());
    list
}

fn at_line_end(gap: &str) -> (&str, &str) {
    gap.find('\n').map_or(("", ""), |at| gap.split_at(at))
}
