//! Decides when to sweep, and how far back versions are kept, from one small file.

use std::sync::Arc;

use downpour_destination::Result;
use downpour_files::names::PRIVATE;
use downpour_files::now_millis;
use downpour_files::space::{Allowance, LEAST_RETENTION_MILLIS};
use object_store::path::Path;
use serde::{Deserialize, Serialize};

use super::sweep::DAY_MILLIS;
use crate::table::DeltaTable;

/// A sweep lists the table and reads its recent log, so it runs only this often per retention.
/// An eighth is promised, and the difference is for a store whose clock is ahead of ours.
const SWEEPS_PER_RETENTION: u64 = 10;
/// Ample for a commit's log entry and checkpoints.
const BOOKKEEPING_BYTES: u64 = 1 << 20;
/// The Delta checkpoints of this many commits may pile up before they are thinned.
const COMMITS_BETWEEN_LOOKS: u64 = 200;

/// What the last sweep left for the next.
#[derive(Serialize, Deserialize)]
struct Marker {
    at: i64,
    /// The version swept, if nothing was left waiting for its retention to end.
    settled: Option<u64>,
    /// Files that were replaced at this time or before are gone.
    #[serde(default)]
    cutoff: i64,
    /// A version, and what was left of the table's allowance at it.
    #[serde(default)]
    room: Option<(u64, i64)>,
}

impl DeltaTable {
    fn marker_path(&self) -> Path {
        self.reader.folder.child(PRIVATE).file("swept.json")
    }

    async fn marker(&self) -> Result<Option<Marker>> {
        let bytes = self.reader.folder.read(&self.marker_path()).await?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    /// Files that were replaced at this time or before are gone, and need no tombstones.
    pub async fn swept_to(&self) -> Result<i64> {
        Ok(self.marker().await?.map_or(0, |marker| marker.cutoff))
    }

    pub(super) async fn sweep_if_due(&self) -> Result<()> {
        let is_scanned = Arc::strong_count(&self.scans) > 1;
        let Some(snapshot) = self.snapshot.as_ref().filter(|_| !is_scanned) else {
            return Ok(());
        };
        let (now, version) = (now_millis(&self.clock), snapshot.segment.version);
        let mut marker = self.marker().await?.unwrap_or(Marker {
            at: snapshot.view.metadata.created_time.unwrap_or(0),
            settled: None,
            cutoff: 0,
            room: None,
        });
        let elapsed = now.abs_diff(marker.at);
        let is_time = |retention| elapsed >= retention / SWEEPS_PER_RETENTION;
        let is_settled = marker.settled == Some(version) && elapsed < DAY_MILLIS as u64;
        let is_due = is_time(now.abs_diff(self.cutoff())) && !is_settled;

        // Only a listing tells what the commits since have written, at most the table each.
        let table_bytes = snapshot.stored.layout.bytes;
        let allowance = Allowance::of(table_bytes);
        let (measured, room) = marker.room.unwrap_or((0, allowance.bytes as i64));
        let most_written = version.abs_diff(measured) * (table_bytes + BOOKKEEPING_BYTES);
        let may_shorten = self.options.may_shorten_retention;
        let may_be_over =
            may_shorten && most_written as i64 > room && is_time(LEAST_RETENTION_MILLIS as u64);
        if !is_due && !may_be_over && version.abs_diff(measured) < COMMITS_BETWEEN_LOOKS {
            return Ok(());
        }

        let mut sweep = self.begin_sweep(snapshot).await?;
        let usual = sweep.cutoff;
        if may_shorten {
            sweep.cutoff = allowance.cutoff(sweep.files(), usual, now);
        }
        marker.room = Some((version, allowance.room(sweep.files(), sweep.cutoff)));
        if is_due || sweep.cutoff > usual {
            marker.settled = sweep.run().await?.then_some(version);
            (marker.at, marker.cutoff) = (now, marker.cutoff.max(sweep.cutoff).min(now));
        } else {
            sweep.thin_checkpoints(0).await?;
        }
        let marker = serde_json::json!(marker).to_string();
        self.reader.folder.write(&self.marker_path(), marker).await
    }
}
