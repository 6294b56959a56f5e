//! Reads tokens into a [`Query`].

use super::dates::Period;
use super::lexer::{Kind, Token, illegal, tokens};
use super::syntax::{Condition, Function, Glyph, Item, Literal, Name, Order, Query};
use crate::error::ApiError;

const DEEPEST_NESTING: usize = 50;
const RESERVED: [&str; 22] = [
    "AND", "ASC", "DESC", "EXCLUDES", "FIRST", "FROM", "GROUP", "HAVING", "IN", "INCLUDES", "LAST",
    "LIKE", "LIMIT", "NOT", "NULL", "NULLS", "OFFSET", "OR", "SELECT", "USING", "WHERE", "WITH",
];

type Parsed<T> = Result<T, ApiError>;

pub(crate) fn parse(soql: &str) -> Parsed<Query> {
    let mut parser = Parser {
        soql,
        tokens: tokens(soql)?,
        next: 0,
        depth: 0,
    };
    if !parser.sees("SELECT") {
        return Err(ApiError::malformed(format!(
            "unexpected token: {}",
            parser.peek().text
        )));
    }
    let query = parser.query()?;
    match parser.peek().kind {
        Kind::End => Ok(query),
        _ => Err(parser.unexpected()),
    }
}

struct Parser<'a> {
    soql: &'a str,
    tokens: Vec<Token<'a>>,
    next: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> &Token<'a> {
        &self.tokens[self.next]
    }

    fn sees(&self, text: &str) -> bool {
        self.peek().text.eq_ignore_ascii_case(text)
    }

    fn accept(&mut self, text: &str) -> bool {
        let seen = self.sees(text);
        self.next += usize::from(seen);
        seen
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.accept(text) {
            Ok(())
        } else {
            Err(self.unexpected())
        }
    }

    fn error(&self, message: String) -> ApiError {
        ApiError::malformed(message).at(self.soql, self.peek().at)
    }

    fn unexpected(&self) -> ApiError {
        self.error(format!("unexpected token: '{}'", self.peek().text))
    }

    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        if self.depth == DEEPEST_NESTING {
            let message = format!("Query is nested more than {DEEPEST_NESTING} levels deep");
            return Err(ApiError::bad_request("QUERY_TOO_COMPLICATED", message));
        }
        self.depth += 1;
        let parsed = inner(self);
        self.depth -= 1;
        parsed
    }

    fn list<T>(&mut self, element: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut elements = vec![element(self)?];
        while self.accept(",") {
            elements.push(element(self)?);
        }
        Ok(elements)
    }

    fn word(&mut self) -> Parsed<Name> {
        let Token {
            kind: Kind::Word,
            text,
            at,
        } = *self.peek()
        else {
            return Err(self.unexpected());
        };
        self.next += 1;
        Ok(Name {
            text: text.to_owned(),
            at,
        })
    }

    fn sees_reserved_word(&self) -> bool {
        RESERVED.iter().any(|word| self.sees(word))
    }

    fn name(&mut self) -> Parsed<Name> {
        if self.sees_reserved_word() {
            Err(self.unexpected())
        } else {
            self.word()
        }
    }

    fn alias(&mut self) -> Option<String> {
        if self.peek().kind != Kind::Word || self.sees("ORDER") || self.sees_reserved_word() {
            return None;
        }
        self.word().ok().map(|name| name.text)
    }

    fn whole_number<T: std::str::FromStr>(&mut self) -> Parsed<T> {
        let number = self.peek().text.parse().map_err(|_| self.unexpected())?;
        self.next += 1;
        Ok(number)
    }

    fn clause<T>(
        &mut self,
        words: &[&str],
        body: impl FnOnce(&mut Self) -> Parsed<T>,
    ) -> Parsed<Option<T>> {
        if !self.accept(words[0]) {
            return Ok(None);
        }
        words[1..].iter().try_for_each(|word| self.expect(word))?;
        body(self).map(Some)
    }

    fn query(&mut self) -> Parsed<Query> {
        self.expect("SELECT")?;
        let items = self.list(Self::item)?;
        self.expect("FROM")?;
        Ok(Query {
            items,
            // `Group` and `Order` are objects as well as keywords.
            object: self.word()?,
            alias: self.alias(),
            scope: self.clause(&["USING", "SCOPE"], |p| Ok(p.word()?.text))?,
            condition: self.clause(&["WHERE"], Self::condition)?,
            grouped: self
                .clause(&["GROUP", "BY"], |p| p.list(Self::name))?
                .is_some(),
            order: self
                .clause(&["ORDER", "BY"], |p| p.list(Self::order))?
                .unwrap_or_default(),
            limit: self.clause(&["LIMIT"], Self::whole_number)?,
            offset: self.clause(&["OFFSET"], Self::whole_number)?,
        })
    }

    fn item(&mut self) -> Parsed<Item> {
        if self.accept("(") {
            self.nested(Self::query)?;
            return self.expect(")").map(|()| Item::Children);
        }
        let name = self.name()?;
        if !self.accept("(") {
            return Ok(Item::Field(name));
        }
        let function = match &*name.text.to_ascii_uppercase() {
            "FIELDS" => return self.field_group(),
            "COUNT" if self.accept(")") => return Ok(Item::Count),
            "COUNT" => Function::Count,
            "MIN" => Function::Min,
            "MAX" => Function::Max,
            other => return Err(self.error(format!("the simulator does not support {other}()"))),
        };
        let field = self.name()?;
        self.expect(")")?;
        Ok(Item::Aggregate {
            function,
            field,
            alias: self.alias(),
        })
    }

    fn field_group(&mut self) -> Parsed<Item> {
        let all = self.accept("ALL");
        let standard = all || self.accept("STANDARD");
        if !standard {
            self.expect("CUSTOM")?;
        }
        self.expect(")")?;
        Ok(Item::Fields {
            standard,
            custom: all || !standard,
        })
    }

    fn order(&mut self) -> Parsed<Order> {
        let field = self.name()?;
        let descending = !self.accept("ASC") && self.accept("DESC");
        let nulls_last = self.accept("NULLS") && !self.accept("FIRST");
        if nulls_last {
            self.expect("LAST")?;
        }
        Ok(Order {
            field,
            descending,
            nulls_last,
        })
    }

    /// SOQL gives AND no precedence over OR: mixing them needs parentheses.
    fn condition(&mut self) -> Parsed<Condition> {
        let mut terms = vec![self.term()?];
        let any = self.sees("OR");
        while self.accept(if any { "OR" } else { "AND" }) {
            terms.push(self.term()?);
        }
        Ok(if any {
            Condition::Or(terms)
        } else {
            Condition::And(terms)
        })
    }

    fn term(&mut self) -> Parsed<Condition> {
        if self.accept("NOT") {
            return self.nested(Self::term).map(not);
        }
        if self.accept("(") {
            let inner = self.nested(Self::condition)?;
            return self.expect(")").map(|()| inner);
        }
        let field = self.name()?;
        if let Kind::Operator(operator) = self.peek().kind {
            self.next += 1;
            Ok(Condition::Compare(field, operator, self.literal()?))
        } else if self.accept("LIKE") {
            let Kind::Quoted(pattern) = self.peek().kind.clone() else {
                return Err(self.unexpected());
            };
            self.next += 1;
            Ok(Condition::Like(field, pattern))
        } else if self.accept("INCLUDES") {
            Ok(Condition::Includes(field, self.literals()?))
        } else if self.accept("EXCLUDES") {
            Ok(not(Condition::Includes(field, self.literals()?)))
        } else if self.accept("NOT") {
            self.membership(field, true)
        } else {
            self.membership(field, false)
        }
    }

    fn membership(&mut self, field: Name, negated: bool) -> Parsed<Condition> {
        self.expect("IN")?;
        let after_bracket = self.tokens.get(self.next + 1);
        if !after_bracket.is_some_and(|token| token.text.eq_ignore_ascii_case("SELECT")) {
            let among = Condition::In(field, self.literals()?);
            return Ok(if negated { not(among) } else { among });
        }
        self.expect("(")?;
        let query = Box::new(self.nested(Self::query)?);
        self.expect(")")?;
        Ok(Condition::InQuery {
            field,
            query,
            negated,
        })
    }

    fn literals(&mut self) -> Parsed<Vec<Literal>> {
        self.expect("(")?;
        let literals = self.list(Self::literal)?;
        self.expect(")").map(|()| literals)
    }

    fn literal(&mut self) -> Parsed<Literal> {
        let literal = match &self.peek().kind {
            Kind::Literal(literal) => literal.clone(),
            Kind::Quoted(glyphs) => {
                let plain = |glyph: &Glyph| match *glyph {
                    Glyph::Plain(c) => Ok(c),
                    Glyph::Escaped(c) => Err(self.error(illegal(&c.to_string()))),
                };
                Literal::Text(glyphs.iter().map(plain).collect::<Parsed<_>>()?)
            }
            _ => match &*self.peek().text.to_ascii_uppercase() {
                "NULL" => Literal::Null,
                "TRUE" => Literal::Bool(true),
                "FALSE" => Literal::Bool(false),
                name => return self.period(name).map(Literal::Period),
            },
        };
        self.next += 1;
        Ok(literal)
    }

    fn period(&mut self, name: &str) -> Parsed<Period> {
        let unknown = self.unexpected();
        self.word()?;
        let count = self.clause(&[":"], Self::whole_number::<u16>)?;
        Period::named(name, count.map(i32::from)).ok_or(unknown)
    }
}

fn not(condition: Condition) -> Condition {
    Condition::Not(Box::new(condition))
}
