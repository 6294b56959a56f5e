//! Deadlocks and panics.

use std::sync::atomic::{AtomicBool, Ordering};

use downpour_engine::{Event, Observer};
use downpour_scenarios::minutes;
use downpour_scheduler::{Ending, Scheduler};
use tokio_util::sync::CancellationToken;

use super::*;
use crate::*;

/// Rows so long that a page is several batches, and so stays open while the first is stored.
#[tokio::test(start_paused = true)]
async fn files_are_downloaded_while_their_result_page_is_open() {
    let mut world = World::of([Object::new(THING).fields([
        Field::long_text("Notes__c").length(131_072),
        Field::base64("Body__c"),
    ])]);
    world.org.set_quirks(|quirks| quirks.gzip_ignored = true);
    let notes = "n".repeat(131_072);
    for _ in 0..140 {
        world.org.insert(THING, [("Notes__c", notes.as_str())]);
    }
    world.settings.defaults.api = Api::Bulk;
    world.settings.defaults.transforms.base64 = true;
    world.connection.concurrency = 1;

    assert_eq!(counts(&ends(world.sync_one()).await), (140, 0, 0));

    assert_eq!(world.org.jobs().len(), 1);
    assert!(requests(&world, Endpoint::Blob).len() >= 140);
}

const OTHER: &str = "Other__c";

fn two_objects() -> World {
    let world = World::of([thing(), Object::new(OTHER).field(Field::text("Name"))]);
    world.org.generate(THING, 5);
    world.org.generate(OTHER, 5);
    world
}

/// Panics at the rows of one object.
struct Bug;

impl Observer for Bug {
    fn observe(&self, object: &str, event: Event) {
        assert!(object != THING || !matches!(event, Event::Rows(_)), "a bug");
    }
}

#[tokio::test(start_paused = true)]
async fn a_panic_fails_its_own_object_alone_and_the_next_pass_mends_it() {
    let world = two_objects();
    world.sync().await;
    world.wait(minutes(1)).await;
    world.org.update_scattered(THING, 2);
    world.org.update_scattered(OTHER, 2);
    let engine = world.engine().await.with_observer(Arc::new(Bug));

    let report = engine.sync(&[], false).await.unwrap();

    assert_eq!(of(&report, THING).outcome, Outcome::Failed);
    assert!(problem(of(&report, THING)).contains("internal error stopped the work: a bug"));
    let last_run = world.status(THING).await.last_run.unwrap();
    assert_eq!(last_run.outcome, Outcome::Failed);
    world.assert_exact(OTHER).await;
    let verdicts = engine.verify(&[], Depth::Values, false).await.unwrap();
    let outcomes = Vec::from_iter(verdicts.objects.iter().map(|it| it.outcome));
    assert_eq!(outcomes, [Outcome::Complete, Outcome::Failed]);
    world.sync().await;
    world.assert_exact(THING).await;
}

#[tokio::test(start_paused = true)]
async fn a_service_outlives_a_panic_in_what_its_objects_share() {
    let world = two_objects();
    let is_armed = Arc::new(AtomicBool::new(false));
    let trap = is_armed.clone();
    let engine = through(&world, move |_, answer| {
        assert!(!trap.swap(false, Ordering::Relaxed), "a bug");
        whole(answer)
    })
    .await;
    let (standings, stop) = (engine.validate().await.unwrap(), CancellationToken::new());
    is_armed.store(true, Ordering::Relaxed);
    let scheduler = Scheduler::new(world.store.clock());

    let work = tokio::spawn(scheduler.work(engine, standings, None, stop.clone()));
    world.wait(minutes(11)).await;
    stop.cancel();

    assert!(matches!(work.await.unwrap(), Ending::Stopped));
    assert!(!is_armed.load(Ordering::Relaxed));
    world.assert_exact(THING).await;
    world.assert_exact(OTHER).await;
}
