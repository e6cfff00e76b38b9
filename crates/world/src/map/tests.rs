use std::fmt::Write;

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use super::*;

const SCHOOL: &str = r#"version = 1
reach = 1

[[room]]
name = "hall"
min = [0, 0, 0]
max = [10, 3, 4]
spawns = [
    [1, 1.5, 2],
    [9, 1.5, 2],
]

[[room]]
name = "café"
min = [10, 0, 2]
max = [16, 3, 8]

[[door]]
between = ["hall", "café"]
"#;

fn load(bytes: impl AsRef<[u8]>) -> Result<Map, MapError> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    Map::load(&file)
}

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

/// Rooms in a row, named by their numbers.
fn row(rooms: usize, reach: usize, doors: &[[usize; 2]]) -> String {
    let mut text = format!("reach = {reach}\n");
    for n in 0..rooms {
        writeln!(text, "[[room]]\nname = '{n}'\nmin = [{n}, 0, 0]\nmax = [{}, 1, 1]", n + 1)
            .unwrap();
    }
    doors.iter().for_each(|[a, b]| writeln!(text, "[[door]]\nbetween = ['{a}', '{b}']").unwrap());
    text
}

#[test]
fn what_a_file_leaves_out_has_a_default() {
    let map: Map = SCHOOL.replace("version = 1\nreach = 1", "").parse().unwrap();
    assert_eq!(map.reach(), 2);
    assert_eq!(map.rooms()[0].spawns(), [[1.0, 1.5, 2.0], [9.0, 1.5, 2.0]]);
    assert_eq!(map.rooms()[1].spawns(), [[13.0, 1.5, 5.0]]);
    assert_eq!((map.doors()[0].between(), map.doors()[0].position()), ([0, 1], [10.0, 1.5, 3.0]));

    let map: Map = format!("{SCHOOL}at = [10, 0, 2.5]").parse().unwrap();
    assert_eq!((map.reach(), map.doors()[0].position()), (1, [10.0, 0.0, 2.5]));
}

#[test]
fn each_mistake_is_reported_with_its_line_and_cause() {
    let mistakes = [
        ("version = 1", "version = 2\nfloors = 3", 1, "only version 1 is known"),
        ("version = 1", "version = '1'", 1, "expected a whole number"),
        ("reach = 1", "reach = -1", 2, "from 0 to 65535"),
        ("reach = 1", "reach = 1.5", 2, "from 0 to 65535"),
        ("reach = 1", "raech = 1", 2, "unknown field `raech`"),
        ("reach = 1", "reach = 1\nreach = 2", 3, "duplicate key"),
        ("name = \"hall\"", "", 4, "missing field `name`"),
        ("name = \"hall\"", "name = hall", 5, "must be quoted"),
        ("name = \"hall\"", "name = “hall”", 5, "the line has '“', so type"),
        ("reach = 1", "reach =\u{a0}1", 2, "the line has '\\u{a0}', so type"),
        ("\"café\"]", "\"cafe\u{301}\"]", 19, "copy the name from its room"),
        ("name = \"hall\"", "name = 101", 5, "expected a name in quotes"),
        ("name = \"hall\"", "name = ''", 5, "a room's name is empty"),
        ("name = \"hall\"", "name = \"a\\tb\"", 5, "control characters"),
        ("[0, 0, 0]", "[0, 0]", 6, "three finite numbers"),
        ("[0, 0, 0]", "[0,5, 0, 0]", 6, "three finite numbers"),
        ("[0, 0, 0]", "[0, nan, 0]", 6, "three finite numbers"),
        ("[0, 0, 0]", "[-1e39, 0, 0]", 6, "three finite numbers"),
        ("[0, 0, 0]", "['0', 0, 0]", 6, "expected a number, with no quotes"),
        ("[0, 0, 0]", "{ x = 0, y = 0, z = 0 }", 6, "found a table, expected a position"),
        ("[10, 3, 4]", "[10, 0, 4]", 7, "the max of \"hall\" must exceed its min in y"),
        ("spawns", "spawn", 8, "unknown field `spawn`"),
        ("[1, 1.5, 2],", "1, 1.5, 2,", 9, "write each as [x, y, z]"),
        ("[9, 1.5, 2]", "[11, 1.5, 2]", 10, "this spawn point is outside \"hall\""),
        ("name = \"café\"", "name = \"hall\"", 14, "two rooms are named \"hall\""),
        ("[10, 0, 2]", "[9.5, 0, 2]", 15, "\"café\" overlaps \"hall\""),
        ("max = [16, 3, 8]", "", 13, "missing field `max`"),
        ("[[door]]", "[door]", 18, "[[door]], in double brackets"),
        ("[[door]]", "[[doors]]", 18, "unknown field `doors`"),
        ("\"café\"]", "\"cafe\"]", 19, "no room is named \"cafe\""),
        ("\"café\"]", "\"hall\"]", 19, "two different rooms"),
        (", \"café\"]", "]", 19, "two different rooms"),
        ("[\"hall\", \"café\"]", "\"hall\"", 19, "expected two rooms"),
        ("\"café\"]", "\"café\"]\nat = [1, 2]", 20, "three finite numbers"),
    ];
    for (right, wrong, line, cause) in mistakes {
        for line_end in ["\n", "\r\n", "\r"] {
            let error = load(SCHOOL.replace(right, wrong).replace('\n', line_end)).unwrap_err();
            let text = error.to_string();
            assert!(text.starts_with(&format!("line {line}: ")), "{wrong}: {text}");
            assert!(text.contains(cause) && error.line() == Some(line), "{wrong}: {text}");
        }
    }
}

#[test]
fn a_file_that_is_no_map_is_refused_as_a_whole() {
    let broken = utf16("\u{feff}reach = 1", u16::to_le_bytes)[..9].to_vec();
    let refusals = [
        (load(""), "has no rooms"),
        (load("# to do\nreach = 1"), "has no rooms"),
        (load(utf16("reach = 1", u16::to_le_bytes)), "not UTF-8"),
        (load(broken), "broken UTF-16"),
        (Map::load("/dev/zero"), "at most 4 MiB"),
        (Map::load("no/such/map.toml"), "cannot be read"),
    ];
    for (outcome, cause) in refusals {
        let error = outcome.unwrap_err();
        assert!(error.to_string().contains(cause) && error.line().is_none(), "{cause}: {error}");
    }
}

#[test]
fn another_encoding_is_refused_at_the_line_where_it_matters() {
    for line_end in ["\n", "\r\n", "\r"] {
        let latin1: Vec<u8> = SCHOOL.replace('\n', line_end).chars().map(|c| c as u8).collect();
        assert!(load(latin1).unwrap_err().to_string().starts_with("line 14: this is not UTF-8"));
    }
}

#[test]
fn a_file_reads_the_same_however_an_editor_saved_it() {
    let windows = format!("\u{feff}{}", SCHOOL.replace('\n', "\r\n"));
    let saved = [
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        windows.into(),
        SCHOOL.replace('\n', "\r").into(),
        SCHOOL.replace('\n', " \t\n\n\t").into(),
        SCHOOL.replace('\n', " # a remark\n").into(),
        SCHOOL.replace('"', "'").replace("10", "1e1").into(),
        SCHOOL.trim_end().into(),
    ];
    for bytes in saved {
        assert_eq!(load(bytes), SCHOOL.parse());
    }
    assert_eq!(SCHOOL.parse::<Map>().unwrap().room_named("café"), Some(1));
}

#[test]
fn a_room_sees_those_within_reach_by_the_shortest_way() {
    const ROOMS: usize = 9;
    for seed in 0..100 {
        let mut rng = Pcg64::seed_from_u64(seed);
        let (reach, attempts) = (rng.random_range(0..5), rng.random_range(0..14));
        let doors = (0..attempts).map(|_| [(); 2].map(|()| rng.random_range(0..ROOMS)));
        let doors: Vec<_> = doors.filter(|[a, b]| a != b).collect();
        let map: Map = row(ROOMS, reach, &doors).parse().unwrap();

        // Floyd and Warshall's distances.
        let mut distance = [[99; ROOMS]; ROOMS];
        (0..ROOMS).for_each(|room| distance[room][room] = 0);
        doors.iter().for_each(|&[a, b]| (distance[a][b], distance[b][a]) = (1, 1));
        for step in 0..ROOMS.pow(3) {
            let (via, a, b) = (step / ROOMS / ROOMS, step / ROOMS % ROOMS, step % ROOMS);
            distance[a][b] = distance[a][b].min(distance[a][via] + distance[via][b]);
        }
        for (from, distances) in distance.iter().enumerate() {
            let near = || (0..ROOMS).filter(|&to| distances[to] <= reach);
            assert!(map.seen_from(from).eq(near()), "seed {seed}");
            assert!((0..=ROOMS).filter(|&to| map.sees(from, to)).eq(near()), "seed {seed}");
        }
        assert!(!map.sees(ROOMS, ROOMS) && map.seen_from(ROOMS).next().is_none());
    }
}

#[test]
fn a_map_too_large_for_its_members_is_refused() {
    let error = row(16_385, 2, &[]).parse::<Map>().unwrap_err();
    assert!(error.to_string().starts_with("line 65539: a map has at most 16384 rooms"), "{error}");

    let star: Vec<_> = (1..2049).map(|room| [0, room]).collect();
    let error = row(2049, 2, &star).parse::<Map>().unwrap_err();
    assert!(error.to_string().contains("lower the reach"), "{error}");
    assert!(row(2049, 1, &star).parse::<Map>().is_ok());
}

#[test]
fn an_object_on_a_wall_stays_in_its_room() {
    let map: Map = SCHOOL.parse().unwrap();
    let room = |position, was_in| map.locate("ball", Place::At(position), was_in).map(|at| at.0);
    let wall = [10.0, 1.0, 3.0];
    assert_eq!([None, Some(0), Some(1)].map(|was_in| room(wall, was_in)), [Ok(0), Ok(0), Ok(1)]);
    assert_eq!(room([10.1, 1.0, 3.0], Some(0)), Ok(1));
    for nowhere in [[12.0, 1.0, 1.0], [1.0, f32::NAN, 1.0]] {
        assert_eq!(room(nowhere, Some(0)).unwrap_err().kind(), RefusalKind::BadPlace);
    }
}

#[test]
fn every_room_of_the_building_can_be_walked_to_through_doors_in_walls() {
    let map: Map = Map::BUILDING_TOML.replace("reach = 2", "reach = 99").parse().unwrap();
    assert_eq!(map.seen_from(0).count(), map.rooms().len());
    for door in map.doors() {
        assert!(door.between().iter().all(|&room| map.rooms()[room].contains(door.position())));
    }
}

#[test]
fn a_map_is_written_as_text_that_gives_it_again() {
    let odd =
        SCHOOL.replace(r#""café""#, r#"'a "b" \ c'"#).replace("[0, 0, 0]", "[-1e20, 1e-7, 0.1]");
    for map in [Map::building(), SCHOOL.parse().unwrap(), odd.parse().unwrap()] {
        assert_eq!(map.to_toml().parse(), Ok(map));
    }
}

/// Changes a byte, a line, a number or a name.
fn mutate(text: &mut Vec<u8>, rng: &mut Pcg64) {
    const NUMBERS: &str = "0 -0.0 1 2 -1 0.1 9.999999 nan -nan inf -inf 1e-46 1e-40 3.4028235e38 \
        -3.4028235e38 1e39 1e999 65535 65536 4294967296 9223372036854775807 \
        99999999999999999999999999999999999999999 0x10 1_0 true [] [[0]] {} 1979-05-27";
    const NAMES: &str = r#""hall" "café" "lab" "" "@" 'a"b\c' "\u0000" "\u2028" "\uFEFF" "\uD800"
        """hall""" 0 1 -1 65536 ["hall"] {}"#;
    let pick = |words: &str, rng: &mut Pcg64| {
        words.split_whitespace().collect::<Vec<_>>().choose(rng).unwrap().as_bytes().to_vec()
    };
    // From some byte that `begins` it, up to the next that `ends` it.
    let span = |begins: fn(&u8) -> bool, ends: fn(&u8) -> bool, rng: &mut Pcg64| {
        let starts: Vec<_> = (0..text.len()).filter(|&at| begins(&text[at])).collect();
        starts.choose(rng).map_or(0..0, |&start| {
            start..(start + 1..text.len()).find(|&at| ends(&text[at])).unwrap_or(text.len())
        })
    };
    let line = |rng: &mut Pcg64| span(|&byte| byte == b'\n', |&byte| byte == b'\n', rng);
    let name = |rng: &mut Pcg64| span(|&byte| byte == b'"', |byte| b",]\n".contains(byte), rng);
    let (old, new): (_, Vec<u8>) = match rng.random_range(0..10) {
        0 => (span(|_| true, |_| true, rng), vec![rng.random()]),
        1 => (span(|_| true, |_| true, rng), Vec::new()),
        2 => (span(|_| true, |_| false, rng), Vec::new()),
        3 => (line(rng), Vec::new()),
        4 => (line(rng), text[line(rng)].to_vec()),
        5 => (name(rng), pick(NAMES, rng)),
        6 => (name(rng), format!("'{}'", "n".repeat(rng.random_range(254..258))).into_bytes()),
        _ => (span(u8::is_ascii_digit, |byte| b",]\n".contains(byte), rng), pick(NUMBERS, rng)),
    };
    *text = [&text[..old.start], &new[..], &text[old.end..]].concat();
}

fn assert_sound(map: &Map, seed: u64) {
    assert_eq!(map.to_toml().parse::<Map>().as_ref(), Ok(map), "seed {seed}");
    for (index, room) in map.rooms().iter().enumerate() {
        assert_eq!(map.room_named(room.name()), Some(index), "seed {seed}");
        assert!(map.sees(index, index), "seed {seed}");
        assert!(map.seen_from(index).all(|other| map.sees(other, index)), "seed {seed}");
        let (id, spawn) = map.locate("ball", Place::In(room.name()), None).unwrap();
        assert!(usize::from(id) == index && map.check(id, spawn).is_ok(), "seed {seed}");
        for position in [room.min(), room.max(), spawn] {
            assert!(map.room_at(position).is_some_and(|first| first <= index), "seed {seed}");
        }
    }
    for door in map.doors() {
        let [from, to] = door.between();
        assert_eq!(map.sees(from, to), map.reach() > 0, "seed {seed}");
        assert!(door.position().iter().all(|part| part.is_finite()), "seed {seed}");
    }
    assert_eq!(map.room_at([f32::NAN; 3]), None, "seed {seed}");
}

#[test]
fn a_mutated_file_gives_a_clear_error_or_a_sound_map() {
    const SEEDS: u64 = 3000;
    let originals = [SCHOOL.to_owned(), SCHOOL.parse::<Map>().unwrap().to_toml()];
    let mut maps = 0;
    for seed in 0..SEEDS {
        let mut rng = Pcg64::seed_from_u64(seed);
        let mut text = originals.choose(&mut rng).unwrap().clone().into_bytes();
        for _ in 0..=seed % 3 {
            mutate(&mut text, &mut rng);
        }
        match load(&text) {
            Ok(map) => {
                assert_sound(&map, seed);
                maps += 1;
            }
            Err(error) => {
                let lines = 1..=text.split(|byte| b"\r\n".contains(byte)).count();
                assert!(error.line().is_none_or(|n| lines.contains(&n)), "seed {seed}: {error}");
                let place = error.line().map(|n| format!("line {n}: ")).unwrap_or_default();
                assert!(error.to_string().len() > place.len(), "seed {seed}: no cause is given");
            }
        }
    }
    assert!((SEEDS / 50..SEEDS / 2).contains(&maps), "{maps} of the files were maps");
}
