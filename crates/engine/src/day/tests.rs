use super::*;

const USUAL: Cost = Cost {
    idle: 0.1,
    busy: 0.3,
    daily_upkeep: 0.2,
};

/// Objects that are alike.
#[derive(Clone)]
struct Alike(usize, bool, Cost, ObjectSettings);

fn quiet(count: usize) -> Alike {
    Alike(count, false, USUAL, ObjectSettings::default())
}

fn busy(count: usize) -> Alike {
    Alike(count, true, USUAL, ObjectSettings::default())
}

impl Alike {
    fn every(mut self, seconds: u64) -> Self {
        self.3.schedule = Schedule::Every(Duration::from_secs(seconds));
        self
    }

    fn cron(mut self, text: &str) -> Self {
        self.3.schedule = Schedule::cron(text).unwrap();
        self
    }

    fn priority(mut self, priority: i32) -> Self {
        self.3.priority = priority;
        self
    }

    fn costing(mut self, calls: f64) -> Self {
        (self.2.idle, self.2.busy) = (calls, calls);
        self
    }

    fn demand(&self) -> Demand<'_> {
        Demand {
            cost: self.2,
            is_busy: self.1,
            settings: &self.3,
        }
    }
}

fn plan(org: &[Alike], target: impl Into<Option<u64>>, before: &Day) -> Day {
    let each = org.iter().flat_map(|alike| vec![alike.demand(); alike.0]);
    Day::plan(each, target.into(), before)
}

/// Of those that have no schedule.
fn minutes(day: &Day, org: &[Alike]) -> Vec<u64> {
    let unset = org.iter().filter(|it| it.3.schedule == Schedule::Unset);
    Vec::from_iter(unset.map(|alike| day.interval(alike.demand()).as_secs() / 60))
}

#[test]
fn the_quiet_slow_first_and_no_more_than_they_must() {
    #[rustfmt::skip]
    let cases = [
        ("all fits", vec![busy(10), quiet(40)], 10_000, vec![5, 5], 2_890),
        ("it just fits", vec![busy(10), quiet(40)], 2_891, vec![5, 5], 2_890),
        ("it just does not", vec![busy(10), quiet(40)], 2_889, vec![5, 15], 2_122),
        ("a whole org", vec![busy(30), quiet(900)], 10_000, vec![5, 30], 7_962),
        ("the quiet at their slowest", vec![busy(30), quiet(900)], 3_800, vec![5, 1_440], 3_732),
        ("the busy too", vec![busy(30), quiet(900)], 3_000, vec![15, 180], 2_058),
        ("nothing fits", vec![busy(30), quiet(900)], 100, vec![1_440, 1_440], 288),
        ("a pass has a least cost", vec![quiet(1)], 1_000, vec![15], 384),
        ("low priority first", vec![quiet(100).priority(1), quiet(100)], 5_000, vec![5, 15], 4_744),
        ("but quiet before busy", vec![busy(10), quiet(100).priority(1)], 3_000, vec![5, 15], 2_710),
        ("a costly one apart", vec![busy(10), busy(1).costing(40.0)], 3_000, vec![5, 60], 2_690),
        ("a set schedule counts", vec![busy(1).every(60), quiet(100)], 10_000, vec![15], 8_180),
        ("and starves no other", vec![busy(1).every(10), busy(20)], 10_000, vec![5], 44_932),
        ("cron has its own passes", vec![quiet(1).cron("*/30 8-17 * * *"), quiet(1)], 10_000, vec![5], 1_232),
    ];
    for (name, org, target, intervals, calls) in cases {
        let day = plan(&org, target, &Day::default());
        let found = (minutes(&day, &org), day.summary().api_calls);
        assert_eq!(found, (intervals, calls), "{name}");
    }
}

#[test]
fn nothing_is_slowed_in_an_org_that_does_not_tell_its_allowance() {
    let org = [busy(300), quiet(900)];
    let day = plan(&org, None, &Day::default());
    assert_eq!(minutes(&day, &org), [5, 5]);
    assert_eq!(day.summary().slowed_pace(), None);
}

#[test]
fn an_org_at_the_edge_of_the_target_does_not_flap() {
    let mut day = Day::default();
    let found = [70, 73, 70, 73, 70, 55].map(|count| {
        let org = [quiet(count)];
        day = plan(&org, 2_950, &day);
        minutes(&day, &org)[0]
    });
    assert_eq!(found, [5, 15, 15, 15, 15, 5]);
}

#[test]
fn workers_split_a_tenth_of_the_allowance_or_a_smaller_budget() {
    let usage = ApiUsage {
        used: 0,
        allowed: 100_000,
    };
    let target = |share, shard: &str| {
        let budget = Budget {
            share,
            max_calls: None,
        };
        Day::target(usage, budget, shard.parse().ok())
    };
    let found = [target(0.8, ""), target(0.8, "1/4"), target(0.05, "")];
    assert_eq!(found, [10_000, 2_500, 5_000]);
}
