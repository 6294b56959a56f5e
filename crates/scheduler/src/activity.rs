//! Rows and API calls over the last day, for charts.

use std::collections::VecDeque;
use std::time::Duration;

use chrono::{DateTime, Utc};
use downpour_model::checkpoint::Counts;
use serde::Serialize;

const SECONDS_A_POINT: i64 = 10;
const POINTS_KEPT: usize = 24 * 60 * 60 / SECONDS_A_POINT as usize;
const POINTS_A_CHART: i64 = 60;

/// The rows and API calls of one stretch of time.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Point {
    /// The start of the stretch.
    pub at: DateTime<Utc>,
    #[serde(flatten)]
    pub counts: Counts,
    pub api_calls: u64,
    /// The org's daily API usage, as last reported within the stretch.
    pub used: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Timeline {
    points: VecDeque<Point>,
    calls_so_far: u64,
}

impl Timeline {
    pub fn add_rows(&mut self, counts: Counts, now: DateTime<Utc>) {
        self.point(now).counts += counts;
    }

    pub fn sample(&mut self, calls_so_far: u64, used: Option<u64>, now: DateTime<Utc>) {
        let calls = calls_so_far - std::mem::replace(&mut self.calls_so_far, calls_so_far);
        let point = self.point(now);
        point.api_calls += calls;
        point.used = used;
    }

    fn point(&mut self, now: DateTime<Utc>) -> &mut Point {
        let at = start_of(now.timestamp(), SECONDS_A_POINT);
        if self.points.back().is_none_or(|last| last.at < at) {
            if self.points.len() == POINTS_KEPT {
                self.points.pop_front();
            }
            self.points.push_back(Point {
                at,
                ..Point::default()
            });
        }
        self.points.back_mut().expect("just made")
    }

    /// Equal stretches that cover about `range` up to now, oldest first.
    pub fn chart(&self, range: Duration, now: DateTime<Utc>) -> Vec<Point> {
        let wanted = range.as_secs().min(24 * 60 * 60) as i64 / POINTS_A_CHART;
        let width = (wanted / SECONDS_A_POINT).max(1) * SECONDS_A_POINT;
        let first = start_of(now.timestamp(), width).timestamp() - (POINTS_A_CHART - 1) * width;
        let empty = |index| Point {
            at: start_of(first + index * width, width),
            ..Point::default()
        };
        let mut chart: Vec<Point> = (0..POINTS_A_CHART).map(empty).collect();
        for point in &self.points {
            let index = usize::try_from((point.at.timestamp() - first).div_euclid(width));
            if let Some(sum) = index.ok().and_then(|index| chart.get_mut(index)) {
                sum.counts += point.counts;
                sum.api_calls += point.api_calls;
                sum.used = point.used.or(sum.used);
            }
        }
        chart
    }
}

fn start_of(second: i64, width: i64) -> DateTime<Utc> {
    DateTime::from_timestamp(second - second.rem_euclid(width), 0).unwrap_or_default()
}
