//! A natural key, whose cost follows the change.

use std::collections::{BTreeMap, BTreeSet};

use downpour_destination::DeletionVectors;
use downpour_model::settings::Deletes;

use super::*;
use crate::*;

fn keyed() -> World {
    let mut world = World::of([thing()]);
    world.settings.defaults.key = names(&["Name"]);
    world.settings.defaults.storage.deletion_vectors = DeletionVectors::On;
    world
}

async fn bytes_read_for_one_change(rows: usize) -> u64 {
    let mut world = keyed();
    world.backend.keep_to_files();
    let insert = |row| {
        let name = format!("name {row}");
        world
            .org
            .insert_at(THING, at("2025-01-01"), [("Name", name.as_str())])
    };
    let ids = Vec::from_iter((0..rows).map(insert));
    world.sync_one().await;
    world.wait(hours(1)).await;
    world.org.update(ids[rows / 2], [("Name", "name 7")]);

    let before = world.store.counts().bytes_read;
    assert_eq!(world.sync_one().await.rows, rows as u64 - 1);
    world.store.counts().bytes_read - before
}

#[tokio::test(start_paused = true)]
async fn one_changed_row_reads_about_as_much_of_a_table_three_times_as_large() {
    let small = bytes_read_for_one_change(20_000).await;
    let large = bytes_read_for_one_change(60_000).await;

    assert!(large < small * 5 / 4, "{small} bytes, then {large}");
}

#[tokio::test(start_paused = true)]
async fn each_key_shows_its_newest_live_row_however_rows_move_between_keys() {
    for (seed, deletes) in [(1, Deletes::Mark), (2, Deletes::Remove)] {
        let (mut world, mut rng) = (keyed(), fastrand::Rng::with_seed(seed));
        world.settings.defaults.deletes = deletes;
        // Of the live rows, the one that was saved last comes last.
        let mut live: Vec<(Id, &str)> = Vec::new();
        for pass in 0..25 {
            for _ in 0..3 {
                world.wait(hours(1) / 60).await;
                let name = rng.choice(["a", "b", "c", "d", ""]).unwrap();
                let old =
                    (rng.usize(..8) < live.len()).then(|| live.remove(rng.usize(..live.len())));
                match old {
                    None => live.push((world.org.insert(THING, [("Name", name)]), name)),
                    Some((id, _)) if rng.usize(..4) == 0 => world.org.delete(id),
                    Some((id, _)) => {
                        world.org.update(id, [("Name", name)]);
                        live.push((id, name));
                    }
                }
            }
            if pass == 12 {
                let destination = world.destination();
                destination.discard_hidden("Thing__c.keys").await.unwrap();
            }
            world.sync_one().await;

            let key = |id: &Id, name: &str| match name {
                "" => id.to_string(),
                name => name.to_owned(),
            };
            let newest = BTreeMap::from_iter(live.iter().map(|(id, name)| (key(id, name), id)));
            let expected = BTreeSet::from_iter(newest.values().map(|id| id.as_str()));
            let table = world.table(THING).await;
            let shown = table.live_rows().map(|row| row["Id"].as_str().unwrap());
            assert_eq!(
                BTreeSet::from_iter(shown),
                expected,
                "seed {seed}, pass {pass}"
            );
        }
        assert_verified(&world).await;

        world.settings.defaults.key.clear();
        world.sync_one().await;
        let index = world.destination().open_hidden("Thing__c.keys").await;
        assert!(index.unwrap().stored().is_none());
    }
}
