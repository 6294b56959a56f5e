//! Logging in, and staying logged in.

mod browser;
mod cli;
mod flow;
mod jwt;
mod oauth;
mod password;
mod refresh;
mod session;
mod soap;
mod token;
mod token_file;

pub use browser::BrowserLogin;
pub use refresh::finish_token_exchanges;
pub(crate) use session::Session;
pub(crate) use token::Token;
