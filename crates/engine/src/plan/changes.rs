//! The steps that bring what has changed since the last pass.

use downpour_salesforce::RecordId;

use super::{Draft, LogAnswer, News, Step};
use crate::fetch::{Read, Span, Volume};
use crate::watermark::{OrgTime, Watermark};
use crate::{Api, Deletes, FindChanges};

pub(super) struct Changes {
    pub steps: Vec<Step>,
    /// They go back all the way to the last pass's watermark.
    pub lists_all: bool,
}

impl Draft {
    /// For a pass that will leave `next`. `None` if changes cannot be asked for.
    pub(super) fn changes(
        &self,
        news: News,
        log: Option<&LogAnswer>,
        next: Watermark,
    ) -> Option<Changes> {
        let (saved, stretches) = self.followed().zip(self.stretches())?;
        let source = &self.source;
        let listed_from = saved
            .overlap
            .listed_from(stretches, next, self.settings.lookback);
        let lists_all = listed_from == stretches.start;
        let volume = match news {
            News::Listed(from, ids) => {
                let steps = Vec::from_iter(self.after_listing(from, ids, log));
                return Some(Changes { steps, lists_all });
            }
            News::Counted(volume) => Some(volume),
            News::Unknown if source.learned.get().no_count => self.without_count(Volume::Uncounted),
            News::Unknown => None,
        };
        let overlap = (listed_from < stretches.whole_from).then(|| {
            let mut span = Span::changes(source, listed_from);
            span.until = span.until.into_iter().chain([stretches.whole_from]).min();
            Step::Overlap(Read::new(span, self.without_count(Volume::Uncounted)))
        });
        let changes = |volume| {
            Step::Changes(Read::new(
                Span::changes(source, stretches.whole_from),
                volume,
            ))
        };
        let steps = match self.departures(listed_from) {
            None if volume == Some(Volume::Rows(0)) => Vec::from_iter(overlap),
            None => overlap.into_iter().chain([changes(volume)]).collect(),
            Some(span) => match volume.filter(|_| self.span().as_ref() == Some(&span)) {
                Some(Volume::Rows(0)) => Vec::new(),
                volume => {
                    let departures = Step::Departures(Read::new(span, volume));
                    overlap
                        .into_iter()
                        .chain([changes(None), departures])
                        .collect()
                }
            },
        };
        Some(Changes { steps, lists_all })
    }

    /// Where every read takes a job, a count is the cheaper way to learn that there are no rows.
    fn without_count(&self, guess: Volume) -> Option<Volume> {
        matches!(self.settings.api, Api::Auto | Api::Rest).then_some(guess)
    }

    /// getUpdated leaves out a row that was made or edited, and then deleted; the log has it.
    fn after_listing(
        &self,
        from: OrgTime,
        mut ids: Vec<RecordId>,
        log: Option<&LogAnswer>,
    ) -> Option<Step> {
        let deleted = log.and_then(|answer| Some(&answer.log.as_ref().ok()?.deleted));
        if self.settings.reading.changes == FindChanges::Updated {
            let kept = deleted.filter(|_| self.settings.deletes == Deletes::Mark);
            ids.extend(kept.into_iter().flatten().map(|deletion| deletion.id));
            return (!ids.is_empty()).then_some(Step::Listed(ids));
        }
        ids.sort_unstable();
        ids.dedup();
        let volume = match (ids.len() as u64, deleted.map(Vec::len)) {
            (0, Some(0)) => return None,
            (0, deleted) => self.without_count(Volume::About(deleted.unwrap_or(0) as u64)),
            (listed, _) => Some(Volume::Rows(listed)),
        };
        Some(Step::Changes(Read::new(
            Span::changes(&self.source, from),
            volume,
        )))
    }
}
