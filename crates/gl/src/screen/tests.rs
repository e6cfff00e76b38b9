use proptest::prelude::*;

use super::replayer::{MAX_LIST_DEPTH, ReplayError, Replayer, Target};
use super::textures::MAX_TEXTURES;
use super::*;

/// Notes what a driver would see.
#[derive(Default)]
struct Notes {
    calls: Vec<String>,
    bound: u32,
    size: Option<(u32, u32)>,
}

impl Target for Notes {
    fn call(&mut self, call: Call) {
        assert!(call.is_valid());
        if let Call::BindTexture(_, name) = call {
            self.bound = name;
        }
        self.calls.push(call.describe());
    }

    fn draw(&mut self, _: &Unit) {}

    fn integer(&mut self, name: u32) -> u32 {
        if name == LIST_BASE { 0 } else { self.bound }
    }

    fn resize(&mut self, size: (u32, u32)) -> Result<(), ScreenError> {
        self.size = Some(size);
        Ok(())
    }

    fn reset(&mut self) -> Result<(), ScreenError> {
        Ok(())
    }
}

fn replay_bytes(bytes: &[u8], leads_picture: bool) -> (Notes, Result<(), ReplayError>) {
    let (mut notes, mut replayer) = (Notes::default(), Replayer::default());
    replayer.begin_frame(&mut notes, leads_picture).unwrap();
    let outcome = replayer.state(&mut notes, bytes);
    (notes, outcome)
}

fn encode<'a>(calls: impl IntoIterator<Item = Call<'a>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    calls.into_iter().for_each(|call| call.encode(&mut bytes));
    bytes
}

fn replay<'a>(calls: impl IntoIterator<Item = Call<'a>>) -> Result<Vec<String>, ReplayError> {
    let (notes, outcome) = replay_bytes(&encode(calls), true);
    outcome.map(|()| notes.calls)
}

fn texture(level: i32, side: i32, image: &[u8]) -> Call<'_> {
    Call::TexImage2D(TEXTURE_2D, level, RGBA, side, side, 0, RGBA, UNSIGNED_BYTE, image)
}

#[test]
fn calls_keep_their_bytes() {
    let calls = [
        Call::Fogfv(FOG_END, [2.0].into()),
        Call::Resize(300, 2),
        Call::DrawPixels(1, 1, ALPHA, UNSIGNED_BYTE, &[7]),
    ];
    let bytes: &[&[u8]] = &[
        &[64, 0x64, 0x0b, 0, 0, 1, 0, 0, 0, 0x40],
        &[200, 44, 1, 0, 0, 2, 0, 0, 0],
        &[114, 1, 0, 0, 0, 1, 0, 0, 0, 0x06, 0x19, 0, 0, 0x01, 0x14, 0, 0, 1, 0, 0, 0, 7],
    ];
    for (call, &bytes) in calls.into_iter().zip(bytes) {
        assert_eq!(encode([call]), bytes);
        assert_eq!(Call::decode(&mut { bytes }), Ok(call));
        assert_eq!(replay_bytes(&bytes[..bytes.len() - 1], true).1, Err(ReplayError::Damaged));
    }
    assert_eq!(replay_bytes(&[199], true).1, Err(ReplayError::UnknownCall(199)));
}

#[test]
fn a_bad_enum_count_or_size_never_reaches_the_driver() {
    for call in [
        Call::Enable(VERTEX_ARRAY),
        Call::Begin(POLYGON + 1),
        Call::Clear(1),
        Call::Lightfv(LIGHT7 + 1, POSITION, [0.0; 4].into()),
        Call::Lightfv(LIGHT0, POSITION, [0.0; 3].into()),
        Call::Lightfv(LIGHT0, FOG, [].into()),
        Call::LoadMatrixf([0.0; 15].into()),
        Call::TexParameterfv(TEXTURE_2D, TEXTURE_WRAP_S, [3.0].into()),
        texture(0, 2, &[0; 15]),
        texture(0, -1, &[]),
        texture(-1, 1, &[]),
        texture(14, 2, &[]),
        texture(0, i32::MAX, &[]),
        Call::TexSubImage2D(TEXTURE_2D, 0, 0, 0, 1, 1, RGB, UNSIGNED_BYTE, &[]),
        Call::DrawPixels(1, 1, RGBA, UNSIGNED_SHORT_5_6_5, &[0; 2]),
        Call::Bitmap(9, 1, 0.0, 0.0, 0.0, 0.0, &[0]),
        Call::PolygonStipple(&[0; 127]),
        Call::CopyPixels(i32::MAX, 0, 1, 1, COLOR),
        Call::Resize(0, 1),
        Call::Resize(8192, 8192),
    ] {
        for bytes in [encode([call]), encode([Call::NewList(1, COMPILE), call])] {
            let (notes, outcome) = replay_bytes(&bytes, true);
            assert_eq!(outcome, Err(ReplayError::Invalid(call.describe())));
            assert!(notes.calls.is_empty());
        }
    }
}

#[test]
fn an_update_outside_its_texture_does_nothing() {
    let update = |x| Call::TexSubImage2D(TEXTURE_2D, 0, x, 0, 2, 1, ALPHA, UNSIGNED_BYTE, &[0; 2]);
    let seen = replay([update(0), texture(0, 4, &[]), update(-1), update(3), update(2)]);
    assert_eq!(seen.unwrap(), [texture(0, 4, &[]).describe(), update(2).describe()]);
}

#[test]
fn textures_are_bounded_and_deleting_makes_room() {
    let make = |name| [Call::BindTexture(TEXTURE_2D, name), texture(0, 4096, &[])];
    assert!(matches!(replay((1..=7).flat_map(make)), Err(ReplayError::TooMuch(512, _))));
    assert!(replay((1..=7).flat_map(|_| make(1))).is_ok());
    let briefly = |name| make(name).into_iter().chain([Call::DeleteTexture(name)]);
    assert!(replay((1..=7).flat_map(briefly)).is_ok());
    // Four texels at the top of a pyramid of more than a gigabyte.
    assert!(matches!(replay([texture(13, 2, &[])]), Err(ReplayError::TooMuch(512, _))));
    let names = (0..=MAX_TEXTURES as u32).map(|name| Call::BindTexture(TEXTURE_2D, name));
    assert_eq!(replay(names), Err(ReplayError::TooMuch(MAX_TEXTURES, "textures")));
}

#[test]
fn lists_that_call_themselves_end() {
    let run = |body: &[Call<'static>]| {
        let end = [Call::EndList(), Call::CallList(1)];
        replay([&[Call::NewList(1, COMPILE)], body, &end].concat())
    };
    assert_eq!(run(&[Call::LoadIdentity(), Call::CallList(1)]).unwrap().len(), MAX_LIST_DEPTH);
    assert_eq!(run(&[Call::CallList(1), Call::CallList(1)]), Err(ReplayError::Runaway));
}

#[test]
fn lists_are_bounded_and_deleting_makes_room() {
    let image = vec![0; 64 << 20];
    let body = encode([texture(0, 4096, &image), Call::EndList()]);
    let (mut notes, mut replayer) = (Notes::default(), Replayer::default());
    let mut define = |first: Call, name| {
        replayer.state(&mut notes, &encode([first, Call::NewList(name, COMPILE)]))?;
        replayer.state(&mut notes, &body)
    };
    (1..=3).try_for_each(|name| define(Call::LoadIdentity(), name)).unwrap();
    define(Call::DeleteLists(3, u32::MAX), 4).unwrap();
    assert!(matches!(define(Call::LoadIdentity(), 5), Err(ReplayError::TooMuch(256, _))));
}

#[test]
fn calls_on_the_wrong_side_of_begin_do_nothing() {
    let vertex = Call::Vertex3f(1.0, 2.0, 3.0);
    let seen = replay([
        vertex,
        Call::End(),
        Call::Begin(0),
        Call::Begin(1),
        Call::PushMatrix(),
        vertex,
        Call::End(),
    ]);
    assert_eq!(seen.unwrap(), ["glBegin(0x0)", "glVertex3f(1, 2, 3)", "glEnd()"]);
}

#[test]
fn only_the_first_program_sizes_and_clears_the_picture() {
    let bytes = encode([Call::Resize(30, 20), Call::Clear(COLOR_BUFFER_BIT)]);
    for leads_picture in [true, false] {
        let (notes, _) = replay_bytes(&bytes, leads_picture);
        assert_eq!(notes.size, leads_picture.then_some((30, 20)));
        assert_eq!(notes.calls.contains(&"glClear(0x4000)".into()), leads_picture);
    }
}

proptest! {
    /// `Notes` asserts that each call that it sees is valid.
    #[test]
    fn damaged_calls_are_refused_or_valid(
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..4),
    ) {
        let mut bytes = encode([
            Call::Resize(8, 8),
            Call::NewList(1, COMPILE_AND_EXECUTE),
            Call::Materialfv(FRONT, SHININESS, [1.0].into()),
            texture(0, 1, &[0; 4]),
            Call::CopyTexSubImage2D(TEXTURE_2D, 0, 0, 0, 0, 0, 1, 1),
            Call::EndList(),
            Call::CallListAt(1),
            Call::DeleteLists(1, 1),
        ]);
        changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        let (notes, _) = replay_bytes(&bytes, true);
        prop_assert!(notes.size.is_none_or(|(width, height)| width * height <= 16 << 20));
    }
}
