//! What a plan is likely to cost.

use super::{Plan, Step};
use crate::fetch::{
    BULK_PAGE_ROWS, IDS_A_QUERY, Purpose, ROWS_A_CHUNK, ROWS_AN_ID_SLICE, Read, Route, Volume,
    rest_page_rows,
};
use crate::{Activity, Api, Split, StepForecast};

/// Creating a job and polling it for about ten seconds.
const CALLS_A_JOB: u64 = 8;

/// One call lists this many result pages.
const LINKS_A_CALL: u64 = 5;

impl Plan {
    pub fn forecast(&self) -> Vec<StepForecast> {
        let mut steps = Vec::new();
        if self.rewrite.is_some() {
            steps.push(free(
                Activity::Rewrite,
                "rewrite the stored rows",
                self.stored_rows,
            ));
        }
        let mut reads: Vec<_> = self
            .steps
            .iter()
            .filter_map(|step| self.cost(step))
            .collect();
        if let Some(shared) = reads.first_mut().filter(|_| self.small_query().is_some()) {
            shared.api_calls = shared.api_calls.saturating_sub(1);
        }
        steps.extend(reads);
        let stopped = self.checkpoint.sweep.clone().map(|(sweep, _)| sweep);
        if let Some(sweep) = stopped.or_else(|| self.sweep(&self.checkpoint)) {
            let columns = sweep.columns.len();
            let what = format!("{} of {columns} columns", sweep.reasons);
            let volume = sweep
                .read
                .rows_left()
                .map(Volume::Rows)
                .or(sweep.read.volume)
                .unwrap_or(Volume::Rows(self.stored_rows));
            let mut step = self.cost_of_rows(Activity::Compare, &what, volume);
            step.api_calls += u64::from(sweep.read.volume.is_none());
            steps.push(step);
        }
        steps
    }

    fn cost(&self, step: &Step) -> Option<StepForecast> {
        Some(match step {
            Step::Finish => self.cost_to_finish(self.checkpoint.read.as_ref()?),
            Step::Changes(_) => self.cost_of_rows(Activity::Changes, "changes", self.volume),
            Step::Departures(_) => {
                self.cost_of_rows(Activity::Deletes, "list changed rows", self.volume)
            }
            Step::Listed(ids) => StepForecast {
                api_calls: ids.len().div_ceil(IDS_A_QUERY) as u64
                    + (ids.len() * self.source.bodies.len()) as u64,
                ..free(Activity::Changes, "listed changes by Id", ids.len() as u64)
            },
            Step::Deletes(ids) => StepForecast {
                api_calls: ids.len().div_ceil(IDS_A_QUERY) as u64,
                ..free(
                    Activity::Deletes,
                    "confirm logged deletes",
                    ids.len() as u64,
                )
            },
        })
    }

    fn cost_to_finish(&self, read: &Read) -> StepForecast {
        let (activity, what) = match (read.span.purpose == Purpose::Load, self.is_first_pass) {
            (true, true) => (Activity::Load, "first load"),
            (true, false) => (Activity::Load, "rest of the first load"),
            (false, _) => (Activity::Changes, "rest of an earlier pass's changes"),
        };
        let left = read.rows_left().map(Volume::Rows).or(read.volume);
        let mut step = self.cost_of_rows(activity, what, left.unwrap_or(Volume::Refused));
        if read.is_by_bulk() && step.bulk_jobs > 0 {
            (step.bulk_jobs, step.api_calls) = (step.bulk_jobs - 1, step.api_calls - CALLS_A_JOB);
        }
        step
    }

    fn cost_of_rows(&self, activity: Activity, what: &str, volume: Volume) -> StepForecast {
        let (reading, rows) = (&self.source.reading, volume.rows());
        let pages = |size: u64| rows.map_or(1, |rows| rows.div_ceil(size));
        let chunks = |usual: u32| pages(reading.chunk_size.unwrap_or(usual).into());
        let page_size = match activity {
            Activity::Load => reading.initial_page.map(u64::from),
            Activity::Changes => reading.incremental_page.map(u64::from),
            _ => None,
        };
        let bulk_pages = pages(page_size.unwrap_or(BULK_PAGE_ROWS));
        let selected = match activity {
            Activity::Load | Activity::Changes => self.source.whole.clone(),
            _ => self.source.whole.keys(),
        };
        let most = rest_page_rows(&selected);
        let is_cut = activity == Activity::Load
            && reading.split == Split::Id
            && chunks(ROWS_AN_ID_SLICE) > 1;
        let (how, api_calls, bulk_jobs) =
            match Route::choose(self.settings.api, volume, &self.source, &selected) {
                Route::None => ("", 0, 0),
                Route::Rest => (
                    " by REST",
                    pages(page_size.map_or(most, |size| size.clamp(200, most))),
                    0,
                ),
                Route::Parents => (" by parent", 2, 0),
                // Each chunk's files are listed, then read.
                Route::Bulk if self.settings.api == Api::Bulk1 => {
                    (" by Bulk 1.0", CALLS_A_JOB + 2 * chunks(ROWS_A_CHUNK), 1)
                }
                Route::Bulk if is_cut => {
                    let jobs = 1 + chunks(ROWS_AN_ID_SLICE);
                    (" by Bulk", jobs * (CALLS_A_JOB + 1) + bulk_pages, jobs)
                }
                Route::Bulk => (
                    " by Bulk",
                    CALLS_A_JOB + bulk_pages + bulk_pages.div_ceil(LINKS_A_CALL),
                    1,
                ),
            };
        let has_files = matches!(activity, Activity::Load | Activity::Changes);
        let files = rows.filter(|_| has_files).unwrap_or(0) * self.source.bodies.len() as u64;
        StepForecast {
            description: format!("{what}{how}"),
            api_calls: api_calls + files,
            activity,
            rows,
            bulk_jobs,
        }
    }
}

fn free(activity: Activity, description: &str, rows: u64) -> StepForecast {
    StepForecast {
        activity,
        description: description.into(),
        rows: Some(rows),
        api_calls: 0,
        bulk_jobs: 0,
    }
}
