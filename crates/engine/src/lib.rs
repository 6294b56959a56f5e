//! Plans and runs the passes that keep tables equal to a Salesforce org.
//!
//! Data flows one way: `plan` decides without I/O, `fetch` reads slices by whichever API suits,
//! `decode` turns them into Arrow batches, and `write` merges those into a table and commits them
//! with the `checkpoint`. `pass` drives all four, and [`Engine`] is the way in.

mod audit;
mod blind_spots;
mod checkpoint;
mod compare;
mod day;
mod decode;
mod derived;
mod engine;
mod error;
mod extract;
mod fetch;
mod fit;
mod forget;
mod id_set;
mod lanes;
mod ledger;
mod listing;
mod overlap;
mod panics;
mod parts;
mod pass;
mod plan;
mod report;
mod round;
mod rules;
mod salvage;
mod schema;
mod selection;
mod settings;
mod shard;
mod status;
mod verify;
mod watermark;
mod write;

pub use audit::AuditStatus;
pub use checkpoint::{Batch, SchemaChange};
pub use day::{Day, DaySummary, Demand};
pub use decode::{CsvDecoder, Misfit, Projection, Reject, Rows, decode_json, value_text};
pub use derived::{RECORD_COLUMN, VALID_FROM_COLUMN, VALID_TO_COLUMN, history_table_name};
pub use engine::Engine;
pub use error::{Error, Result};
pub use fetch::Shortfall;
pub use forget::{Children, Erased, ForgetReport, TableFailure, forget};
pub use ledger::LastRun;
pub use listing::{Entry, Listing, RuleCount, Selected};
pub use panics::catch_panic;
pub use report::{
    Activity, Contents, Cost, Counts, Event, Forecast, ObjectForecast, ObjectReport, Observer,
    Outcome, Problem, StepForecast, SyncReport, plain_text_notice,
};
pub use round::{Round, Standing};
pub use rules::{Rule, RuleError, Rules};
pub use schema::{DELETED_COLUMN, SYNCED_AT_COLUMN};
pub use settings::{
    Absent, AddedColumn, Api, Conflict, Deletes, Drift, FindChanges, Mode, ObjectSettings, OnAdded,
    OnDropped, OnRetyped, Period, Reading, Schedule, Scope, Settings, Shaping, Side, Split, Trim,
};
pub use shard::Shard;
pub use status::{
    Month, State, TableStatus, Unfinished, deselected, record_failure, status, status_of_object,
};
pub use verify::{Depth, Difference, DifferenceKind, Findings, Verdict, VerifyReport};
pub use write::error_table_name;
