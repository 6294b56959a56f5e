//! Many changing objects under faults, for as long as `DOWNPOUR_SOAK_MINUTES` says.

use downpour_simulator::{Fault, Field, Object, On, Org};

use super::*;
use crate::world::World;

const ROWS: usize = 100;

#[test]
fn a_service_under_faults_ends_exact_with_level_memory() {
    let minutes = std::env::var("DOWNPOUR_SOAK_MINUTES")
        .ok()
        .map(|it| it.parse::<u64>().unwrap());
    // The short run has time for only a few of each fault, and too little to judge memory.
    let (objects, seconds, cycle) =
        minutes.map_or((10, 20, 10), |minutes| (200, 60 * minutes, 120));
    let names = Vec::from_iter((0..objects).map(|n| format!("Thing{n}__c")));
    let object = |name: &String| {
        Object::new(name).fields([Field::text("Name"), Field::currency("Price__c")])
    };
    let org = names
        .iter()
        .map(object)
        .fold(Org::builder(), |org, it| org.object(it));
    let world = World::of(org.configure(|org| org.daily_api_calls = 10_000_000));
    for name in &names {
        world.org.generate(name, ROWS);
    }
    world.configure("[defaults]\nschedule = '10s'\nreconcile = '5m'\nlookback = '1m'");
    let mut service = Service::start(&world, "run");
    service.wait_for_rows(&names[0], ROWS as u64);

    let (started, mut memory, mut changes) = (Instant::now(), Vec::new(), 0);
    for second in 0..seconds {
        let name = &names[second as usize % objects];
        changes += world.org.stamped_activity(objects / 5).len();
        match (second % cycle) * 10 / cycle {
            _ if second % (cycle / 10) != 0 => {}
            0 | 3 => {
                world.org.clear_faults();
                world.org.inject_passing_faults(0.02);
            }
            2 => {
                world.org.inject(Fault::unavailable(), On::any().always());
                // In the short run, no schedule falls within the outage.
                service
                    .ask(&format!("POST /api/objects/{name}/sync"))
                    .is(202);
            }
            5 => world.org.expire_tokens(),
            6 => world.org.add_filled_field(
                name,
                Field::text(&format!("Extra{second}__c")),
                |_| "filled",
            ),
            7 => drop(
                service
                    .ask(&format!("POST /api/objects/{name}/resync"))
                    .is(202),
            ),
            8 => service.process.signal("HUP"),
            _ => drop(
                service
                    .ask(&format!("POST /api/objects/{name}/sync"))
                    .is(202),
            ),
        }
        service.ask("GET /metrics").is(200);
        memory.push(resident_mb(service.process.child().id()));
        sleep(
            (started + Duration::from_secs(second + 1)).saturating_duration_since(Instant::now()),
        );
    }

    world.org.clear_faults();
    // A query that hangs is waited for as long as the org may take, ten minutes. A reload ends it.
    service.process.signal("HUP");
    let quiet_since = (world.org.now() + Duration::from_secs(1)).to_rfc3339();
    let is_current = |table: &Value| table["complete_to"].as_str() > Some(&quiet_since);
    service.wait_for(|overview| {
        overview["tables"]
            .as_array()
            .unwrap()
            .iter()
            .all(is_current)
    });
    service.stop();
    let report = world.run("verify --json").exits(0).json();
    for name in &names {
        assert_eq!(entry(&report["objects"], "object", name)["pending"], 0);
        world.assert_copied(name);
    }

    let quarters = Vec::from_iter(memory.chunks_mut(seconds as usize / 4).map(median));
    let faults = world.read(LOG).matches("trying again").count();
    println!("{changes} changes, {faults} retried requests; median MB by quarter: {quarters:?}");
    assert!(faults > 0);
    if minutes.is_some() {
        assert!(quarters[3] <= quarters[1] + quarters[1] / 10);
    }
}

fn resident_mb(process: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status
        .lines()
        .find(|line| line.starts_with("VmRSS:"))
        .unwrap();
    line.split_whitespace()
        .nth(1)
        .unwrap()
        .parse::<u64>()
        .unwrap()
        / 1000
}

fn median(values: &mut [u64]) -> u64 {
    *values.select_nth_unstable(values.len() / 2).1
}
