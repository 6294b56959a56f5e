//! Stories of large, old, messy orgs. They check only what a user can see: outcomes, notices, the
//! tables, and what the org was asked. Those with a hazard's number are small, since every backend
//! runs them.

mod blind_spots;
mod call_counts;
mod connection;
mod held_mark;
mod jobs;
mod messy;
mod refusals;
mod restrictions;
mod silent_changes;
mod small_runs;
mod totals;
mod vanishing;

use std::time::Duration;

use downpour_scenarios::{days, hours, minutes, seconds};
use downpour_simulator::{Fault, On, Stats};

use crate::*;

/// Just over the default `refresh` and `reconcile`.
const A_DAY: Duration = Duration::from_secs(24 * 3600 + 600);

fn named(name: &str) -> Object {
    Object::new(name).field(Field::text("Name"))
}

/// These objects, parents first, each with this many old rows.
fn filled(objects: impl IntoIterator<Item = (Object, usize)>) -> World {
    let world = World::new(downpour_simulator::Org::builder().empty());
    for (object, rows) in objects {
        let before = world.org.objects();
        world.org.add_object(object);
        let mut all = world.org.objects().into_iter();
        let name = all.find(|name| !before.contains(name)).unwrap();
        world.org.generate(&name, rows);
    }
    world
}

/// Two long texts cut a REST page to 200 rows. They stay empty, which keeps the story quick.
fn make_rest_costly(world: &World) {
    for name in ["Notes__c", "Terms__c"] {
        world.org.add_field(THING, Field::long_text(name));
    }
}

fn rename(world: &World, id: Id) {
    let name = format!("as of {}", world.org.now());
    world.org.update(id, [("Name", name)]);
}

fn rename_one(world: &World, object: &str) {
    rename(world, world.org.ids(object)[0]);
}

/// Waits, and runs one pass whatever its outcome. The org's log then holds that pass alone.
async fn pass_after(world: &World, wait: Duration) -> SyncReport {
    world.wait(wait).await;
    world.org.clear_log();
    world.try_sync().await
}

/// The same for a pass that must leave every object complete, with what it cost.
async fn cost_after(world: &World, wait: Duration) -> Stats {
    for object in pass_after(world, wait).await.objects {
        assert_eq!(object.outcome, Outcome::Complete, "{object:#?}");
    }
    world.org.stats()
}

/// One pass a day, for as long as the default `audit`.
async fn sync_for_a_week(world: &World) {
    for _ in 0..7 {
        cost_after(world, A_DAY).await;
    }
}

fn notices(report: &ObjectReport) -> String {
    report.notices.join("\n")
}

/// The queries, counts and jobs on this object that the org's log holds.
fn queries_on(world: &World, object: &str) -> Vec<Request> {
    let all = world.org.requests().into_iter();
    all.filter(|request| request.is_for(object) && request.soql.is_some())
        .collect()
}

async fn live_rows(world: &World, object: &str) -> usize {
    world.table(object).await.live_rows().count()
}
