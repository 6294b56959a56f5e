//! What `Destination` and `Table` promise, checked through those traits alone.
//!
//! Each public function is one promise. `tests/` runs them all on each format.

pub mod disk;
pub mod erasure;
pub mod failures;
pub mod model;
pub mod names;
mod partitioned;
pub mod partitions;
mod rig;
pub mod rows;
pub mod tables;
pub mod values;

use downpour_delta::testing::Fault;
use downpour_destination::{Destination, Table, TableOptions};

pub use rig::{Rig, Variant};

/// An empty destination, and the options to open its tables with.
pub struct Subject<'a> {
    pub destination: &'a dyn Destination,
    pub options: TableOptions,
}

impl Subject<'_> {
    pub async fn open(&self) -> Box<dyn Table> {
        let table = self.destination.open("Account", &self.options).await;
        table.unwrap()
    }
}

/// An empty destination whose storage can be made to fail.
pub trait Breakable {
    fn connect(&self) -> Box<dyn Destination>;
    fn options(&self) -> TableOptions;
    /// Lets `requests` pass, then strikes.
    fn strike_after(&self, requests: u64, fault: Fault);
    /// Ends all faults, and says whether one struck since the last call.
    fn mend(&self) -> bool;
}

/// Hands the promises of every destination to two macros of the caller's, which make tests of them.
#[macro_export]
macro_rules! common_promises {
    () => {
        promises! {
            tables::a_table_does_not_exist_until_its_first_commit,
            tables::rows_and_checkpoint_are_committed_together,
            tables::a_commit_needs_no_rows,
            tables::reads_do_not_see_what_is_staged,
            tables::find_returns_each_matching_row_once,
            tables::fetch_keeps_the_order_given,
            tables::fetch_stops_after_a_few_megabytes,
            tables::removing_a_row_twice_is_harmless,
            tables::clear_removes_the_committed_rows_only,
            tables::a_scan_outlasts_later_commits_and_upkeep,
            tables::a_new_column_reads_as_null_in_older_rows,
            tables::columns_are_dropped_or_retyped_only_after_clear,
            tables::every_type_reads_back_exactly,
            tables::reload_and_drop_abandon_what_is_staged,
            tables::a_stale_commit_is_refused,
            tables::only_one_of_two_creators_wins,
            tables::every_checkpoint_has_a_new_revision,
            tables::upkeep_keeps_rows_checkpoint_and_revision,
            values::many_rows_may_share_an_id,
            values::large_bodies_read_back_in_bounded_batches,
            values::a_scan_since_a_time_skips_only_what_is_older,
            names::a_hidden_table_may_extend_the_longest_name,
            names::tables_are_listed_once_committed,
            names::a_hidden_table_is_out_of_sight_and_can_be_discarded,
            names::a_note_is_replaced_whole_and_adds_no_version,
            names::names_that_could_leave_the_folder_are_refused,
            names::names_that_differ_only_in_case_are_not_confused,
        }

        promises_under_faults! {
            a_failed_commit_leaves_all_or_nothing_and_says_which,
            a_crash_before_the_first_commit_leaves_nothing_foreign,
            failed_upkeep_changes_nothing_that_readers_see,
            a_half_discarded_hidden_table_is_whole_or_absent,
            a_failed_insert_cannot_be_committed,
        }
    };
}
