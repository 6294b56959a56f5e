//! What a plan is likely to cost.

use super::{Plan, Step, Sweep};
use crate::audit::ranges_for;
use crate::fetch::{
    BULK_PAGE_ROWS, CALLS_A_JOB, IDS_A_QUERY, Purpose, ROWS_A_CHUNK, ROWS_AN_ID_SLICE, Read, Route,
    Volume, rest_page_rows,
};
use crate::{Activity, Api, Projection, Split, StepForecast};

/// One call lists this many result pages.
const LINKS_A_CALL: u64 = 5;

impl Plan {
    pub fn forecast(&self) -> Vec<StepForecast> {
        let mut steps = self.forecast_changes();
        steps.extend(self.forecast_sweeps(|_| true));
        steps
    }

    /// Without the comparisons that only a schedule asks for.
    pub fn forecast_urgent(&self) -> Vec<StepForecast> {
        let mut steps = self.forecast_changes();
        steps.extend(self.forecast_sweeps(|sweep| !sweep.is_periodic));
        steps
    }

    fn forecast_changes(&self) -> Vec<StepForecast> {
        let rewrite = self.rewrite.as_ref();
        let rewrite = rewrite.map(|_| {
            free(
                Activity::Rewrite,
                "rewrite the stored rows",
                self.stored_rows,
            )
        });
        let shared = self.small_queries().len();
        let reads = self.steps.iter().enumerate().filter_map(|(at, step)| {
            let mut cost = self.cost_of(step)?;
            cost.api_calls = cost.api_calls.saturating_sub(u64::from(at < shared));
            Some(cost)
        });
        rewrite.into_iter().chain(reads).collect()
    }

    fn forecast_sweeps(&self, is_wanted: impl Fn(&Sweep) -> bool) -> Vec<StepForecast> {
        let checkpoint = &self.checkpoint;
        let stopped = checkpoint.sweep.clone().map(|(sweep, _)| sweep);
        let whole = stopped.or_else(|| self.sweep(checkpoint));
        let range = self.audit_range(checkpoint);
        let range = range.filter(|_| whole.as_ref().is_none_or(|sweep| !sweep.audits));
        let range = range.map(|due| {
            (
                self.audit_of(due.span),
                self.stored_rows / ranges_for(self.stored_rows),
            )
        });
        let is_shared = self.small_queries().len() > self.steps.len();
        let cost = |(sweep, rows): (Sweep, u64)| {
            let what = format!("{} of {} columns", sweep.reasons, sweep.columns.len());
            let left = sweep.read.rows_left().map(Volume::Rows);
            let volume = left.or(sweep.read.volume).unwrap_or(Volume::About(rows));
            let selected = sweep.projection(&self.source);
            let mut step = self.cost_of_rows(Activity::Compare, &what, volume, &selected);
            let is_counted =
                sweep.read.volume.is_some() || self.is_counted_by_first_page(&sweep, checkpoint);
            step.api_calls =
                (step.api_calls + u64::from(!is_counted)).saturating_sub(is_shared.into());
            step
        };
        let sweeps = whole
            .map(|sweep| (sweep, self.stored_rows))
            .into_iter()
            .chain(range);
        sweeps
            .filter(|(sweep, _)| is_wanted(sweep))
            .map(cost)
            .collect()
    }

    fn cost_of(&self, step: &Step) -> Option<StepForecast> {
        let whole = &self.source.whole;
        let cost = |activity, what, read: &Read, selected: &Projection| {
            let volume = read.volume.unwrap_or(Volume::Uncounted);
            let mut step = self.cost_of_rows(activity, what, volume, selected);
            step.api_calls += u64::from(read.volume.is_none());
            step
        };
        Some(match step {
            Step::Finish => self.cost_to_finish(self.checkpoint.read.as_ref()?),
            Step::Overlap(read) => cost(Activity::Changes, "list the overlap", read, &whole.keys()),
            Step::Changes(read) => cost(Activity::Changes, "changes", read, whole),
            Step::Departures(read) => {
                cost(Activity::Deletes, "list changed rows", read, &whole.keys())
            }
            Step::Listed(ids) => StepForecast {
                api_calls: ids.len().div_ceil(IDS_A_QUERY) as u64
                    + (ids.len() * self.source.bodies.len()) as u64,
                ..free(Activity::Changes, "listed changes by Id", ids.len() as u64)
            },
            Step::Deletes(log) => {
                let rows = (log.deleted().len() as u64).min(self.stored_rows);
                StepForecast {
                    api_calls: rows.div_ceil(IDS_A_QUERY as u64),
                    ..free(Activity::Deletes, "confirm logged deletes", rows)
                }
            }
        })
    }

    fn cost_to_finish(&self, read: &Read) -> StepForecast {
        let (activity, what) = match (read.span.purpose == Purpose::Load, self.is_first_pass) {
            (true, true) if self.is_reload => (Activity::Load, "reload"),
            (true, false) if self.is_reload => (Activity::Load, "rest of the reload"),
            (true, true) => (Activity::Load, "first load"),
            (true, false) => (Activity::Load, "rest of the first load"),
            (false, _) => (Activity::Changes, "rest of an earlier pass's changes"),
        };
        let left = read.rows_left().map(Volume::Rows).or(read.volume);
        let mut step = self.cost_of_rows(
            activity,
            what,
            left.unwrap_or(Volume::Uncounted),
            &self.source.whole,
        );
        if read.is_by_bulk() && step.bulk_jobs > 0 {
            (step.bulk_jobs, step.api_calls) = (step.bulk_jobs - 1, step.api_calls - CALLS_A_JOB);
        }
        step
    }

    pub(super) fn cost_of_rows(
        &self,
        activity: Activity,
        what: &str,
        volume: Volume,
        selected: &Projection,
    ) -> StepForecast {
        let (reading, rows) = (&self.source.reading, volume.estimate());
        let restrictions = self.source.learned.get();
        let api = if restrictions.no_bulk {
            Api::Rest
        } else {
            self.settings.api
        };
        let pages = |size: u64| rows.map_or(1, |rows| rows.div_ceil(size).max(1));
        let chunks = |usual: u32| pages(reading.chunk_size.unwrap_or(usual).into());
        let page_size = match activity {
            Activity::Load => reading.initial_page.map(u64::from),
            Activity::Changes => reading.incremental_page.map(u64::from),
            _ => None,
        };
        let bulk_pages = pages(page_size.unwrap_or(BULK_PAGE_ROWS));
        let most = rest_page_rows(selected);
        let is_cut = activity == Activity::Load
            && reading.split == Split::Id
            && chunks(ROWS_AN_ID_SLICE) > 1;
        let (how, api_calls, bulk_jobs) = match Route::choose(api, volume, &self.source, selected) {
            Route::None => ("", 0, 0),
            Route::Rest => (
                " by REST",
                pages(page_size.map_or(most, |size| size.clamp(200, most))),
                0,
            ),
            Route::Parents => (" by parent", self.checkpoint.calls_by_parent.max(2), 0),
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
