//! The keys that each table of the config may hold, and advice for one that it may not.

use crate::spelling::nearest;

pub type Keys = &'static [&'static str];

pub const TOP: Keys = &[
    "salesforce",
    "destination",
    "select",
    "defaults",
    "objects",
    "service",
];
pub const SALESFORCE: Keys = &[
    "url",
    "environment",
    "client_id",
    "client_secret",
    "username",
    "password",
    "security_token",
    "private_key",
    "refresh_token",
    "token_file",
    "sfdx_auth_url",
    "sf_cli",
    "api_version",
    "api_budget",
    "max_calls",
    "concurrency",
];
pub const DESTINATION: Keys = &[
    "url",
    "format",
    "deletion_vectors",
    "retention",
    "options",
    "schema",
];
pub const SELECT: Keys = &["objects"];
pub const OBJECT: Keys = &[
    "table",
    "description",
    "api",
    "deletes",
    "deletion_vectors",
    "lookback",
    "refresh",
    "refresh_fields",
    "reconcile",
    "audit",
    "absent",
    "drift",
    "fields",
    "where",
    "mode",
    "key",
    "cursor",
    "changes",
    "start",
    "end",
    "initial_load",
    "include_deleted",
    "split",
    "chunk_size",
    "chunk_start",
    "chunk_parent",
    "fetch_size",
    "history",
    "json",
    "base64",
    "base64_max",
    "trim",
    "columns",
    "types",
    "hash",
    "hash_key",
    "format",
    "partition_by",
    "priority",
    "schedule",
];
pub const SERVICE: Keys = &["listen", "token", "hosts"];
pub const DRIFT: Keys = &["added", "dropped", "retyped"];
pub const FETCH_SIZE: Keys = &["initial", "incremental"];
pub const TRIM: Keys = &["fields", "side"];
pub const COLUMN: Keys = &["name", "type", "sql"];
pub const SECRET: Keys = &["env", "file", "command"];

const HOMES: [(&str, Keys); 7] = [
    ("under [salesforce]", SALESFORCE),
    ("under [destination]", DESTINATION),
    ("under [select]", SELECT),
    ("under [service]", SERVICE),
    ("under [defaults] or [objects.NAME]", OBJECT),
    ("inside `drift = { ... }`", DRIFT),
    ("inside `fetch_size = { ... }`", FETCH_SIZE),
];

/// What to do about `typed`, which is not among `allowed`.
pub fn advice(typed: &str, allowed: Keys) -> String {
    let homes_of = |key: &str| {
        let homes = HOMES.iter().filter(|(_, keys)| keys.contains(&key));
        let places: Vec<&str> = homes.map(|(place, _)| *place).collect();
        places.join(", or ")
    };
    let everywhere = || HOMES.iter().flat_map(|(_, keys)| keys.iter().copied());
    if everywhere().any(|key| key == typed) {
        format!("`{typed}` belongs {}", homes_of(typed))
    } else if let Some(key) = nearest(typed, allowed.iter().copied()) {
        format!("did you mean `{key}`?")
    } else if let Some(key) = nearest(typed, everywhere()) {
        format!("did you mean `{key}`? It belongs {}", homes_of(key))
    } else {
        format!("remove it; the keys here are {}", allowed.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_is_in_the_manual() {
        let manual = include_str!("../../../docs/configuration.md");
        let in_tables = [SALESFORCE, DESTINATION, SELECT, OBJECT, SERVICE];
        let in_braces = [DRIFT, FETCH_SIZE, TRIM, COLUMN, SECRET];
        for key in [in_tables.concat(), in_braces.concat()].concat() {
            let spellings = [format!("`{key}`"), format!("{{ {key} = ")];
            assert!(spellings.iter().any(|text| manual.contains(text)), "{key}");
        }
        for table in TOP {
            assert!(manual.contains(&format!("[{table}")), "{table}");
        }
    }
}
