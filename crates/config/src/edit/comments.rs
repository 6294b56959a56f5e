//! Keeps the comments of keys and items that an edit has removed.

use toml_edit::{DocumentMut, Item, RawString};
use toml_parser::Source;
use toml_parser::lexer::TokenKind;

/// Puts the comments that only `before` has above the table at `path`, or else at the end.
pub fn rescue(before: &str, document: &mut DocumentMut, path: &[&str]) {
    let (after, mut lost) = (document.to_string(), comments(before));
    for kept in comments(&after) {
        if let Some(at) = lost.iter().position(|comment| *comment == kept) {
            lost.remove(at);
        }
    }
    if lost.is_empty() {
        return;
    }
    let lines = lost.join("\n") + "\n";
    match item_at(document, path)
        .and_then(|item| item.as_table_mut())
        .filter(|it| !it.is_dotted() && !it.is_implicit())
    {
        Some(table) => {
            let above = format!("{}{lines}", text(table.decor().prefix()));
            table.decor_mut().set_prefix(above);
        }
        None => {
            let end = format!("{}\n{lines}", text(Some(document.trailing())));
            document.set_trailing(end);
        }
    }
}

pub fn item_at<'a>(document: &'a mut DocumentMut, path: &[&str]) -> Option<&'a mut Item> {
    path.iter().try_fold(document.as_item_mut(), |item, name| {
        item.as_table_like_mut()?.get_mut(name)
    })
}

pub fn text(raw: Option<&RawString>) -> &str {
    raw.and_then(RawString::as_str).unwrap_or_default()
}

fn comments(toml: &str) -> Vec<&str> {
    let tokens = Source::new(toml)
        .lex()
        .filter(|token| token.kind() == TokenKind::Comment);
    tokens
        .map(|token| &toml[token.span().start()..token.span().end()])
        .collect()
}
