//! Builds an org from a seed and a choice of contents.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use chrono::{DateTime, Utc};
use fastrand::Rng;

use crate::api::{PublicKey, State};
use crate::content::{self, Contents};
use crate::store::Database;
use crate::{Object, Org, Quirks, Settings};

/// Five system fields, and Salesforce's most custom fields with room for standard ones.
const WIDE_COLUMNS: std::ops::RangeInclusive<usize> = 6..=1_000;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BuildError {
    #[error("cannot read {}: {reason}", path.display())]
    Unreadable {
        path: PathBuf,
        reason: std::io::Error,
    },
    #[error("{} holds no .json files; put there the answer of `sobjects/NAME/describe` for each object", .0.display())]
    NoDescribes(PathBuf),
    #[error("{} is not a Salesforce describe: {reason}; save the API's answer unchanged, as UTF-8", path.display())]
    NotADescribe { path: PathBuf, reason: String },
    #[error("the wide object takes {least} to {most} columns, not {0}", least = WIDE_COLUMNS.start(), most = WIDE_COLUMNS.end())]
    Columns(usize),
    #[error("the JWT key is not an RSA public key or certificate, in PEM or DER")]
    JwtKey,
    #[error("{0}")]
    Schema(String),
}

/// Gives the built-in CRM unless other contents are chosen. Choices add up, and of two objects
/// with one name the first of describe files, CRM and global list wins.
#[derive(Debug, Default)]
#[must_use]
pub struct Builder {
    seed: u64,
    start: Option<DateTime<Utc>>,
    rows: Option<usize>,
    quirks: Quirks,
    settings: Settings,
    jwt_key: Option<Vec<u8>>,
    crm: Option<bool>,
    describes: Option<PathBuf>,
    describe_global: Option<PathBuf>,
    messy: bool,
    wide: Option<usize>,
    wide_copies: usize,
    objects: Vec<Object>,
}

impl Builder {
    /// Default 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// What the org's clock reads at first. Default: now. Set it for runs that replay exactly.
    pub fn start(self, start: DateTime<Utc>) -> Self {
        Self {
            start: Some(start),
            ..self
        }
    }

    /// The accounts of the CRM, or the rows of each other generated object. Default 100.
    pub fn rows(self, rows: usize) -> Self {
        Self {
            rows: Some(rows),
            ..self
        }
    }

    pub fn quirks(self, quirks: Quirks) -> Self {
        Self { quirks, ..self }
    }

    pub fn configure(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// The RSA public key or certificate, PEM or DER, that JWT logins are checked against.
    pub fn jwt_key(self, key: impl Into<Vec<u8>>) -> Self {
        Self {
            jwt_key: Some(key.into()),
            ..self
        }
    }

    /// The built-in CRM, beside any other contents.
    pub fn crm(self) -> Self {
        Self {
            crm: Some(true),
            ..self
        }
    }

    /// No built-in CRM.
    pub fn empty(self) -> Self {
        Self {
            crm: Some(false),
            ..self
        }
    }

    /// An object for each describe file in a folder, filled with awkward values.
    pub fn describes(self, folder: impl Into<PathBuf>) -> Self {
        Self {
            describes: Some(folder.into()),
            ..self
        }
    }

    /// An object with a few fields for each entry in a saved answer of `GET sobjects`. In a
    /// folder of recorded responses, that is `describe-global/full.json`.
    pub fn describe_global(self, file: impl Into<PathBuf>) -> Self {
        Self {
            describe_global: Some(file.into()),
            ..self
        }
    }

    /// The CRM among over 1,000 other objects, nearly all tiny or empty, with the habits of a
    /// large, old org. The list is generated, unless [`describe_global`](Self::describe_global)
    /// gives one.
    pub fn messy(self) -> Self {
        Self {
            messy: true,
            ..self.crm()
        }
    }

    /// The benchmark object [`WIDE_OBJECT`](crate::WIDE_OBJECT). With 60 columns a row is about
    /// 1 kB of CSV.
    pub fn wide(self, columns: usize) -> Self {
        Self {
            wide: Some(columns),
            ..self
        }
    }

    /// With [`wide`](Self::wide): this many such objects, the others named `Wide2__c` and so on.
    pub fn wide_copies(self, wide_copies: usize) -> Self {
        Self {
            wide_copies,
            ..self
        }
    }

    /// An object of the test's own, with no rows.
    pub fn object(mut self, object: Object) -> Self {
        self.objects.push(object);
        self
    }

    pub fn build(self) -> Result<Org, BuildError> {
        let jwt_key = self
            .jwt_key
            .map(|key| PublicKey::read(&key).ok_or(BuildError::JwtKey))
            .transpose()?;
        if let Some(columns) = self.wide.filter(|columns| !WIDE_COLUMNS.contains(columns)) {
            return Err(BuildError::Columns(columns));
        }
        let chosen = self.describes.is_some()
            || self.describe_global.is_some()
            || self.wide.is_some()
            || !self.objects.is_empty();
        let mut rng = Rng::with_seed(self.seed);
        let mut db = Database::new(self.start.unwrap_or_else(Utc::now), self.quirks, rng.fork());
        for object in self.objects {
            db.create(object).map_err(BuildError::Schema)?;
        }
        let sources = content::Sources {
            described: self
                .describes
                .as_deref()
                .map(content::read_describes)
                .transpose()?
                .unwrap_or_default(),
            crm: self.crm.unwrap_or(!chosen),
            messy: self.messy,
            wide: self.wide,
            wide_copies: self.wide_copies.max(1),
            listed: self
                .describe_global
                .as_deref()
                .map(content::read_describe_global)
                .transpose()?
                .unwrap_or_default(),
        };
        let contents = Contents::define(&mut db, sources, self.rows.unwrap_or(100))
            .map_err(BuildError::Schema)?;
        // The clock starts first, so that generating rows does not leave it behind the wall clock.
        let mut state = State::new(db, self.settings, rng);
        state.sessions.jwt_key = jwt_key;
        contents.populate(&mut state.db);
        Ok(Org {
            state: Arc::new(Mutex::new(state)),
            contents,
        })
    }
}
