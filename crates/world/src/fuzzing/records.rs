//! Records and pieces of files, with no world to slow the fuzzer down. A step is one of either.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::samples;
use crate::Map;
use crate::parcel::Parcel;
use crate::wire::{self, Record};

/// Whatever is taken for a message is written and read back the same, and a map in it can be used.
pub fn run(steps: &[Vec<u8>]) {
    for step in steps {
        read::<Parcel>(step);
        if let Some(Record::Welcome(rules)) = read(step)
            && let Some(map) = Map::new(rules.plan)
        {
            let rooms = 0..map.rooms().len();
            assert!(
                rooms.clone().flat_map(|room| map.seen_from(room)).all(|it| rooms.contains(&it))
            );
            assert!(
                map.doors().iter().flat_map(|door| door.between()).all(|it| rooms.contains(&it))
            );
        }
    }
}

/// Bytes are compared, since a position may be NaN.
pub(crate) fn read<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    let message = postcard::from_bytes(bytes).ok()?;
    let written = wire::encode(&message);
    assert_eq!(wire::encode(&postcard::from_bytes::<T>(&written).unwrap()), written);
    Some(message)
}

/// One of each.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    let greetings = [samples::register(0), samples::login(0, false), samples::welcome()];
    let records = greetings.into_iter().chain(samples::records()).map(|it| wire::encode(&it));
    records.chain(samples::parcels().map(|it| wire::encode(&it))).map(|it| vec![it]).collect()
}

#[test]
fn the_seeds_are_messages() {
    for seed in seeds() {
        assert!(read::<Record>(&seed[0]).is_some() || read::<Parcel>(&seed[0]).is_some());
        run(&seed);
    }
}
