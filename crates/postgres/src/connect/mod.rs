//! From a URL and the `PG*` variables to connections.

mod address;
mod passfile;
mod pool;
mod refusal;
mod tls;
mod url;

pub use address::Address;
pub use pool::{Connection, Holder, KeepPermit, PATIENCE, Pool};
pub use url::{has_password, is_postgres_url};
