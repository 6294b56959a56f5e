//! Writes Delta checkpoints.

use std::sync::Arc;

use downpour_destination::Result;

use crate::data::{self, DataFile, FileReader};
use crate::log::{Log, Segment};

/// Writes the checkpoint of the segment's version, without the tombstones up to `cutoff`.
pub async fn write(reader: &FileReader, segment: &mut Segment, cutoff: i64) -> Result<()> {
    let log = Log::of(&reader.folder);
    let Some(mut state) = log.state_to_save(segment).await? else {
        return Ok(());
    };
    // Another writer's checkpoint may have no `stats`, but readers need the count of a file that
    // has a vector.
    for add in state.files.values_mut() {
        let file = DataFile::describe(add.clone(), reader).await?;
        if file.is_counted_by_footer {
            Arc::make_mut(add).stats = Some(data::widen(file.add.stats.as_deref(), file.rows));
        }
    }
    log.save(segment, state, cutoff).await
}
