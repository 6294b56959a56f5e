//! Rewrites a Java pattern piece by piece, since the two syntaxes mean different things by `.`,
//! `$`, `\d`, `\w`, `\s` and `(?i)`. What is not known here is refused.

use std::iter::Peekable;
use std::str::Chars;

use super::END_MARK;

const CATEGORIES: [&str; 16] = [
    "L", "Lu", "Ll", "M", "Mn", "N", "Nd", "P", "Pd", "S", "Sc", "Sm", "So", "Z", "Zs", "Cc",
];
const POSIX_CLASSES: [&str; 13] = [
    "Alnum", "Alpha", "ASCII", "Blank", "Cntrl", "Digit", "Graph", "Lower", "Print", "Punct",
    "Space", "Upper", "XDigit",
];

/// Names the construct in a pattern that is refused.
type Refusal = String;

fn unsupported<T>(what: &str) -> Result<T, Refusal> {
    Err(format!("{what}, which is not supported"))
}

enum Atom {
    Char(char),
    Class(String),
}

struct Translator<'a> {
    chars: Peekable<Chars<'a>>,
    ignore_case: bool,
}

pub(super) fn translate(pattern: &str) -> Result<String, Refusal> {
    let (flags, pattern) = (pattern
        .strip_prefix("(?")
        .and_then(|rest| rest.split_once(')')))
    .filter(|(flags, _)| flags.chars().all(|flag| "is".contains(flag)))
    .unwrap_or(("", pattern));
    let mut java = Translator {
        chars: pattern.chars().peekable(),
        ignore_case: flags.contains('i'),
    };
    let mut out = String::new();
    // Whether a `$` may lie just behind, and the same for each open group's earlier alternatives.
    let (mut ended, mut open) = (false, Vec::new());
    while let Some(c) = java.chars.next() {
        if ended && !"|)".contains(c) {
            return unsupported("more to match after `$`");
        }
        match c {
            '(' => {
                open.push(false);
                out += &java.group()?;
            }
            ')' => {
                ended |= open.pop().unwrap_or(false);
                out.push(c);
            }
            '|' => {
                if let Some(group) = open.last_mut() {
                    *group |= ended;
                }
                ended = false;
                out.push(c);
            }
            '$' => {
                ended = true;
                let line_break = r"(?mR:$)(?:\r\n|[\r\n])|[\x85\u2028\u2029]";
                out += &format!(r"(?:(?<{END_MARK}{}>)(?:{line_break})?\z)", out.len());
            }
            '*' | '+' | '?' | '{' => out += &java.quantifier(c)?,
            '^' => out.push(c),
            '.' if flags.contains('s') => out += "(?s:.)",
            '.' => out += r"[^\n\r\x85\u2028\u2029]",
            '[' => out += &java.class()?,
            '\\' if let Some(anchor) = java.chars.next_if(|c| "Azb".contains(*c)) => {
                if java.chars.peek() == Some(&'{') {
                    return unsupported("`{` after an anchor");
                }
                out += &format!(r"(?-u:\{anchor})");
            }
            _ => match java.atom(c)? {
                Atom::Char(c) => out += &format!("[{}]", java.range(c, c)),
                Atom::Class(class) => out += &class,
            },
        }
    }
    Ok(out)
}

impl Translator<'_> {
    fn skip(&mut self, c: char) -> bool {
        self.chars.next_if_eq(&c).is_some()
    }

    fn until(&mut self, end: char) -> Result<String, Refusal> {
        let text = std::iter::from_fn(|| self.chars.next_if(|c| *c != end)).collect();
        if self.skip(end) {
            Ok(text)
        } else {
            Err(format!("no closing `{end}`"))
        }
    }

    fn group(&mut self) -> Result<String, Refusal> {
        if !self.skip('?') {
            return Ok("(".into());
        }
        match (self.chars.next(), self.chars.peek()) {
            (Some(':'), _) => Ok("(?:".into()),
            (Some('=' | '!'), _) => unsupported("a lookahead"),
            (Some('<'), Some('=' | '!')) => unsupported("a lookbehind"),
            (Some('<'), Some('a'..='z' | 'A'..='Z')) => match self.until('>')? {
                name if name.chars().all(|c| c.is_ascii_alphanumeric()) => {
                    Ok(format!("(?<{name}>"))
                }
                _ => Err("a group name that is not just letters and digits".into()),
            },
            (Some('>'), _) => unsupported("an atomic group"),
            _ => unsupported("a flag other than `(?i)` or `(?s)` at its start"),
        }
    }

    fn quantifier(&mut self, first: char) -> Result<String, Refusal> {
        let mut text = String::from(first);
        if first == '{' {
            let counts = self.until('}')?;
            if !counts.chars().all(|c| c.is_ascii_digit() || c == ',') {
                return Err("a `{` that starts no count".into());
            }
            text = format!("{{{counts}}}");
        }
        text.extend(self.chars.next_if_eq(&'?'));
        match self.chars.peek() {
            Some('*' | '+' | '?' | '{') => unsupported("a possessive or doubled quantifier"),
            _ => Ok(text),
        }
    }

    fn class(&mut self) -> Result<String, Refusal> {
        let negated = if self.skip('^') { "^" } else { "" };
        let mut items = String::new();
        loop {
            let c = self.chars.next().ok_or("no closing `]`")?;
            if c == ']' && !items.is_empty() {
                return Ok(format!("[{negated}{items}]"));
            }
            if c == '[' || c == '&' && self.skip('&') {
                return unsupported("`[` or `&&` inside a class");
            }
            let atom = self.atom(c)?;
            let mut ahead = self.chars.clone();
            items += &match atom {
                Atom::Class(class) => class,
                Atom::Char(low) => match (ahead.next(), ahead.next()) {
                    (Some('-'), Some(next)) if !"[]".contains(next) => {
                        self.chars = ahead;
                        match self.atom(next)? {
                            Atom::Char(high) if low <= high => self.range(low, high),
                            _ => return Err("a range that does not rise".into()),
                        }
                    }
                    _ => self.range(low, low),
                },
            };
        }
    }

    /// Items for a class. Java ignores the case of ASCII letters alone.
    fn range(&self, low: char, high: char) -> String {
        let mut items = format!(r"\x{{{:x}}}-\x{{{:x}}}", u32::from(low), u32::from(high));
        if self.ignore_case {
            for letter in (low..=high.min('z')).filter(char::is_ascii_alphabetic) {
                items.extend([letter.to_ascii_lowercase(), letter.to_ascii_uppercase()]);
            }
        }
        items
    }

    fn atom(&mut self, first: char) -> Result<Atom, Refusal> {
        if first != '\\' {
            return Ok(Atom::Char(first));
        }
        let c = self.chars.next().ok_or("a backslash at its end")?;
        let class = |items: &str| {
            Atom::Class(format!(
                "[{}{items}]",
                if c.is_ascii_uppercase() { "^" } else { "" }
            ))
        };
        Ok(match c {
            'd' | 'D' => class("0-9"),
            'w' | 'W' => class("0-9A-Za-z_"),
            's' | 'S' => class(r" \t-\r"),
            'p' | 'P' if self.ignore_case => return unsupported("`\\p` together with `(?i)`"),
            'p' | 'P' if self.skip('{') => match self.until('}')?.as_str() {
                name if CATEGORIES.contains(&name) => class(&format!(r"\p{{gc={name}}}")),
                name if POSIX_CLASSES.contains(&name) => {
                    class(&format!("[:{}:]", name.to_lowercase()))
                }
                name => return unsupported(&format!("`\\{c}{{{name}}}`")),
            },
            't' => Atom::Char('\t'),
            'n' => Atom::Char('\n'),
            'r' => Atom::Char('\r'),
            'f' => Atom::Char('\x0c'),
            'x' => self.code(2)?,
            'u' => self.code(4)?,
            '1'..='9' | 'k' => return unsupported("a backreference"),
            _ if c.is_ascii_alphanumeric() => return unsupported(&format!("`\\{c}`")),
            _ => Atom::Char(c),
        })
    }

    fn code(&mut self, digits: usize) -> Result<Atom, Refusal> {
        let code = (0..digits).try_fold(0, |code, _| {
            Some(code * 16 + self.chars.next()?.to_digit(16)?)
        });
        match code.and_then(char::from_u32) {
            Some(c) => Ok(Atom::Char(c)),
            None => unsupported("a character code other than `\\xhh` or `\\uhhhh`"),
        }
    }
}
