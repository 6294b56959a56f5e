//! Every promise, on every way of storing a table.

mod disk;

use std::time::Duration;

#[cfg(feature = "servers")]
use downpour_bucket::testing::Site;
use downpour_conformance::{
    Rig, Subject, Variant, erasure, failures, model, names, partitions, tables, values,
};
use downpour_destination::DeletionVectors::{Off, On};
use downpour_destination::Format::{Avro, Delta};

#[derive(Clone, Copy, PartialEq)]
enum Place {
    /// In memory, and in a local folder.
    Here,
    #[cfg(feature = "servers")]
    S3,
    #[cfg(feature = "servers")]
    Azure,
}

fn rig(place: Place, variant: Variant) -> Rig {
    match place {
        Place::Here => Rig::new(variant),
        #[cfg(feature = "servers")]
        Place::S3 => Rig::on(Site::s3().instant_store(), variant).sparing(),
        #[cfg(feature = "servers")]
        Place::Azure => Rig::on(Site::azure().instant_store(), variant).sparing(),
    }
}

macro_rules! promises {
    ($($module:ident::$promise:ident,)*) => {$(
        #[tokio::test]
        async fn $promise() {
            let folder = tempfile::tempdir().unwrap();
            let mut destinations = vec![rig(PLACE, VARIANT).connect()];
            if PLACE == Place::Here {
                destinations.push(VARIANT.local(&folder.path().join("lake")));
            }
            for destination in destinations {
                let (destination, options) = (&*destination, VARIANT.options());
                $module::$promise(&Subject { destination, options }).await;
            }
        }
    )*};
}

macro_rules! promises_under_faults {
    ($($promise:ident,)*) => {$(
        #[tokio::test(start_paused = true)]
        async fn $promise() {
            failures::$promise(&|| Box::new(rig(PLACE, VARIANT).retaining(Duration::ZERO))).await;
        }
    )*};
}

macro_rules! suite {
    ($($name:ident: $place:ident, $format:ident, $vectors:ident, $is_partitioned:literal;)*) => {$(mod $name {
        use super::*;

        const PLACE: Place = Place::$place;
        pub const VARIANT: Variant = Variant {
            format: $format,
            deletion_vectors: $vectors,
            is_partitioned: $is_partitioned,
        };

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
            partitions::values_of_every_type_and_spelling_read_back_exactly,
            partitions::rows_move_between_partitions_and_are_compacted_within_them,
            partitions::partitioning_changes_only_after_clear,
            partitions::columns_that_cannot_partition_are_refused,
            partitions::too_many_partitions_are_refused_and_nothing_is_lost,
            names::a_hidden_table_may_extend_the_longest_name,
            names::tables_are_listed_once_committed,
            names::a_twin_is_out_of_sight_and_can_be_discarded,
            names::a_note_is_replaced_whole_and_adds_no_version,
            names::names_that_could_leave_the_folder_are_refused,
            names::names_that_differ_only_in_case_are_not_confused,
        }

        promises_under_faults! {
            a_failed_commit_leaves_all_or_nothing_and_says_which,
            a_crash_before_the_first_commit_leaves_nothing_foreign,
            failed_upkeep_changes_nothing_that_readers_see,
            a_half_discarded_twin_is_whole_or_absent,
            a_failed_insert_cannot_be_committed,
        }
    })*};
}

macro_rules! in_memory {
    ($($name:ident: $format:ident, $vectors:ident, $is_partitioned:literal;)*) => {
        suite! { $($name: Here, $format, $vectors, $is_partitioned;)* }

        mod modelled {$(mod $name {
            use crate::$name::VARIANT;
            use crate::{erasure, model};

            #[tokio::test]
            async fn no_stored_byte_holds_an_erased_row() {
                erasure::no_stored_byte_holds_an_erased_row(VARIANT).await;
                erasure::a_first_commit_whose_files_were_erased_is_refused(VARIANT).await;
                let folder = tempfile::tempdir().unwrap();
                erasure::no_local_file_holds_an_erased_row(VARIANT, folder.path()).await;
            }

            #[tokio::test(start_paused = true)]
            async fn erasing_is_finished_after_a_crash_at_any_request() {
                erasure::erasing_is_finished_after_a_crash_at_any_request(VARIANT).await;
            }

            #[tokio::test(start_paused = true)]
            async fn a_table_equals_its_model_through_faults_and_upkeep() {
                for seed in 0..3 {
                    assert!(!model::run(VARIANT, seed).await.is_empty());
                }
            }

            #[tokio::test(start_paused = true)]
            async fn a_seed_replays_the_same_writes_under_the_same_names() {
                assert_eq!(model::run(VARIANT, 3).await, model::run(VARIANT, 3).await);
            }
        })*}
    };
}

in_memory! {
    delta_with_vectors: Delta, On, false;
    delta_without_vectors: Delta, Off, false;
    partitioned_delta_with_vectors: Delta, On, true;
    partitioned_delta_without_vectors: Delta, Off, true;
    avro: Avro, Off, false;
    partitioned_avro: Avro, Off, true;
}

#[cfg(feature = "servers")]
suite! {
    delta_on_s3: S3, Delta, On, false;
    avro_on_s3: S3, Avro, Off, false;
    delta_on_azure: Azure, Delta, On, false;
    avro_on_azure: Azure, Avro, Off, false;
}
