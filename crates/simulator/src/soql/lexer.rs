//! Splits SOQL into tokens.

use std::iter::Peekable;
use std::str::CharIndices;

use super::syntax::{Glyph, Literal, Operator};
use crate::clock::parse_iso;
use crate::error::ApiError;

const LONGEST_QUERY: usize = 100_000;
const LONGEST_STRING: usize = 4_000;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Word,
    Quoted(Vec<Glyph>),
    Literal(Literal),
    Operator(Operator),
    Punctuation,
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub at: usize,
}

pub(super) fn tokens(soql: &str) -> Result<Vec<Token<'_>>, ApiError> {
    if soql.chars().count() > LONGEST_QUERY {
        let message = format!("SOQL statements can not be longer than {LONGEST_QUERY} characters.");
        return Err(ApiError::malformed(message));
    }
    let mut chars = soql.char_indices().peekable();
    let mut tokens = Vec::new();
    while let Some((at, first)) = chars.next() {
        let mut rest_while = |wanted: fn(char) -> bool| {
            while chars.next_if(|&(_, next)| wanted(next)).is_some() {}
            &soql[at..chars.peek().map_or(soql.len(), |&(end, _)| end)]
        };
        let kind = match first {
            ' ' | '\t' | '\r' | '\n' => continue,
            '(' | ')' | ',' | ':' => Some(Kind::Punctuation),
            'a'..='z' | 'A'..='Z' => {
                rest_while(|next| next.is_ascii_alphanumeric() || matches!(next, '_' | '.'));
                Some(Kind::Word)
            }
            '0'..='9' | '-' | '+' => bare_literal(rest_while(|next| {
                next.is_ascii_alphanumeric() || "-+:.".contains(next)
            }))
            .map(Kind::Literal),
            '=' | '!' | '<' | '>' => {
                operator(rest_while(|next| "=<>".contains(next))).map(Kind::Operator)
            }
            '\'' => {
                let glyphs =
                    quoted(&mut chars).map_err(|why| ApiError::malformed(why).at(soql, at))?;
                Some(Kind::Quoted(glyphs))
            }
            _ => None,
        };
        let text = &soql[at..chars.peek().map_or(soql.len(), |&(end, _)| end)];
        let unexpected = || ApiError::malformed(format!("unexpected token: '{text}'")).at(soql, at);
        tokens.push(Token {
            kind: kind.ok_or_else(unexpected)?,
            text,
            at,
        });
    }
    tokens.push(Token {
        kind: Kind::End,
        text: "<EOF>",
        at: soql.len(),
    });
    Ok(tokens)
}

fn operator(text: &str) -> Option<Operator> {
    Some(match text {
        "=" => Operator::Equal,
        "!=" | "<>" => Operator::NotEqual,
        "<" => Operator::Less,
        "<=" => Operator::AtMost,
        ">" => Operator::Greater,
        ">=" => Operator::AtLeast,
        _ => return None,
    })
}

fn bare_literal(text: &str) -> Option<Literal> {
    let shape: String = text
        .chars()
        .map(|c| if c.is_ascii_digit() { '9' } else { c })
        .collect();
    if shape == "9999-99-99" {
        return text.parse().ok().map(Literal::Date);
    }
    if let Some(ending) = shape.strip_prefix("9999-99-99T99:99:99") {
        let zone = [".999", ".99", ".9", ""]
            .iter()
            .find_map(|fraction| ending.strip_prefix(fraction))?;
        let known = matches!(zone, "Z" | "+99:99" | "-99:99" | "+9999" | "-9999");
        return parse_iso(text).filter(|_| known).map(Literal::DateTime);
    }
    let plain = shape
        .trim_start_matches(['-', '+'])
        .chars()
        .all(|c| matches!(c, '9' | '.'));
    (plain && text.parse::<f64>().is_ok()).then(|| Literal::Number(text.to_owned()))
}

fn quoted(chars: &mut Peekable<CharIndices<'_>>) -> Result<Vec<Glyph>, String> {
    let mut next = || {
        chars
            .next()
            .map(|(_, c)| c)
            .ok_or("mismatched character '<EOF>' expecting '''")
    };
    let mut glyphs = Vec::new();
    while glyphs.len() <= LONGEST_STRING {
        glyphs.push(match next()? {
            '\'' => return Ok(glyphs),
            '\n' | '\r' => return Err("mismatched character '\\n' expecting '''".to_owned()),
            '\\' => match next()? {
                c @ ('%' | '_') => Glyph::Escaped(c),
                c @ ('\'' | '"' | '\\') => Glyph::Plain(c),
                'n' | 'N' => Glyph::Plain('\n'),
                'r' | 'R' => Glyph::Plain('\r'),
                't' | 'T' => Glyph::Plain('\t'),
                'b' | 'B' => Glyph::Plain('\u{8}'),
                'f' | 'F' => Glyph::Plain('\u{c}'),
                'u' => {
                    let hex = (0..4).map(|_| next()).collect::<Result<String, _>>()?;
                    let code = u32::from_str_radix(&hex, 16).ok().and_then(char::from_u32);
                    Glyph::Plain(code.ok_or_else(|| illegal(&format!("u{hex}")))?)
                }
                other => return Err(illegal(&other.to_string())),
            },
            c => Glyph::Plain(c),
        });
    }
    Err(format!(
        "string literals can not be longer than {LONGEST_STRING} characters"
    ))
}

pub(super) fn illegal(escape: &str) -> String {
    format!("Invalid string literal. Illegal character sequence '\\{escape}' in string literal.")
}
