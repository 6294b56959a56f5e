//! What gets in the way of one run.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono::TimeDelta;
use downpour_delta::testing::{Fault as StoreFault, FaultyStore, Rule};
use downpour_simulator::{Counts, Fault, On, Request};
use fastrand::Rng;

use super::org::{Habit, People};
use super::{pick, weighted};
use crate::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    PassingHttpFaults,
    LostRows,
    QueryTimeouts,
    Outage,
    DeleteLogOutage,
    DeleteLogOverfull,
    AllowanceSpent,
    BulkAllowanceSpent,
    MaxCalls,
    /// The `Date` header is hours or weeks off.
    WrongDate,
    PassingStoreFaults,
    DiskFull,
    LostCommitReply,
    DeathAtCommit,
    DeathAtStoreRequest,
    /// The run's future is dropped.
    Kill,
    CtrlC,
    /// A second process starts.
    Rival,
}

const MISHAPS: [(u32, Mishap); 18] = [
    (5, Mishap::PassingHttpFaults),
    (3, Mishap::LostRows),
    (2, Mishap::QueryTimeouts),
    (2, Mishap::Outage),
    (1, Mishap::DeleteLogOutage),
    (1, Mishap::DeleteLogOverfull),
    (2, Mishap::AllowanceSpent),
    (1, Mishap::BulkAllowanceSpent),
    (3, Mishap::MaxCalls),
    (2, Mishap::WrongDate),
    (3, Mishap::PassingStoreFaults),
    (1, Mishap::DiskFull),
    (2, Mishap::LostCommitReply),
    (2, Mishap::DeathAtCommit),
    (3, Mishap::DeathAtStoreRequest),
    (4, Mishap::Kill),
    (3, Mishap::CtrlC),
    (6, Mishap::Rival),
];

pub fn draw(rng: &mut Rng) -> Vec<Mishap> {
    let count = pick(rng, &[0, 0, 1, 1, 1, 2, 3]);
    (0..count).map(|_| weighted(rng, &MISHAPS)).collect()
}

impl Mishap {
    /// A pass may go on without some of the delete log.
    pub fn may_hide_deletes(self) -> bool {
        matches!(
            self,
            Self::DeleteLogOutage | Self::DeleteLogOverfull | Self::WrongDate
        )
    }

    /// Prepares the org and the first process's store. The last three are up to the run itself.
    pub fn arm(
        self,
        world: &mut World,
        people: &Arc<Mutex<People>>,
        store: &FaultyStore,
        rng: &mut Rng,
    ) {
        use StoreFault::*;
        let org = &world.org;
        let fault = |fault, on| drop(org.inject(fault, on));
        match self {
            Self::PassingHttpFaults => org.inject_passing_faults(pick(rng, &[0.1, 0.4])),
            Self::LostRows => {
                let (keep, counts) = (rng.usize(..4), pick(rng, &[Counts::Honest, Counts::Lying]));
                let pages = On::page().when(can_be_missed(people, counts));
                fault(Fault::LosePageRows { keep, counts }, pages.chance(0.1));
                let counts = Counts::Honest;
                let reads = On::read().when(can_be_missed(people, counts));
                fault(Fault::ShortResult { keep, counts }, reads.chance(0.1));
                fault(Fault::DeadLocator, On::next_page().chance(0.1));
            }
            Self::QueryTimeouts => {
                fault(Fault::query_timeout(), On::query().chance(0.15));
                fault(Fault::query_timeout(), On::count().chance(0.15));
            }
            Self::Outage => fault(
                Fault::unavailable(),
                On::any().skip(rng.usize(..25)).always(),
            ),
            Self::DeleteLogOutage => fault(Fault::unavailable(), On::get_deleted().chance(0.8)),
            Self::DeleteLogOverfull => org.configure(|org| org.replication_ids = 1),
            Self::AllowanceSpent => {
                world.connection.budget.share = 1.0;
                org.leave_api_calls(rng.u64(..25));
            }
            Self::BulkAllowanceSpent => org.configure(|org| org.daily_bulk_jobs = 1),
            Self::MaxCalls => world.connection.budget.max_calls = Some(rng.u64(1..25)),
            Self::WrongDate => {
                let offset = TimeDelta::hours(pick(rng, &[30 * 24, 30 * 24, 2, -2, -30 * 24]));
                org.configure(|org| org.date_header_offset = offset);
                people.lock().unwrap().date_offset = offset;
            }
            Self::PassingStoreFaults => {
                store.inject_at_random(rng.u64(..), 0.03, &[FailBefore, FailAfter]);
            }
            Self::DiskFull => store.inject(Rule::new(DiskFull).after(rng.u64(..120))),
            Self::LostCommitReply => store.inject(Rule::at_commit(FailAfter).after(rng.u64(..4))),
            Self::DeathAtCommit => {
                store.inject(Rule::at_commit(pick(rng, &[Die, DieAfter])).after(rng.u64(..5)));
            }
            Self::DeathAtStoreRequest => {
                store.inject(Rule::new(pick(rng, &[Die, DieAfter])).after(rng.u64(..160)));
            }
            Self::Kill | Self::CtrlC | Self::Rival => {}
        }
    }
}

/// Whether the org has a true count to hold the request's rows against. Without one, nothing tells
/// a row that was left out from one that does not exist.
fn can_be_missed(people: &Arc<Mutex<People>>, counts: Counts) -> impl Fn(&Request) -> bool + use<> {
    let people = Arc::downgrade(people);
    let hides_loss = move |habit: &Habit| match habit {
        Habit::NoTotals | Habit::Phantom => true,
        Habit::RefusesCount | Habit::CountsSlowly | Habit::NeedsLimit(_) => counts == Counts::Lying,
        _ => false,
    };
    move |request| {
        people.upgrade().is_some_and(|people| {
            let people = people.lock().unwrap();
            let mut objects = people.habits.iter();
            !objects.any(|(kind, it)| request.is_for(kind.name()) && it.ever.iter().any(hides_loss))
        })
    }
}

pub fn disarm(world: &mut World, people: &mut People) {
    people.date_offset = TimeDelta::zero();
    let usual = downpour_simulator::Settings::default();
    world.connection.budget = Default::default();
    world.org.clear_faults();
    world.org.configure(|org| {
        org.replication_ids = usual.replication_ids;
        org.date_header_offset = usual.date_header_offset;
        org.calls_by_others = usual.calls_by_others;
        org.daily_bulk_jobs = usual.daily_bulk_jobs;
    });
}

/// A time within a run that takes about `length`.
pub fn some_time(rng: &mut Rng, length: Duration) -> Duration {
    length.mul_f64(rng.f64())
}
