use proptest::prelude::*;

use super::replayer::{MAX_FRAME_TIME, MAX_LIST_DEPTH, ReplayError, Replayer, Target};
use super::textures::MAX_TEXTURES;
use super::*;

/// Notes what a driver would see.
#[derive(Default)]
struct Notes {
    calls: Vec<String>,
    call_time: Duration,
    bound: u32,
    size: Option<(u32, u32)>,
}

impl Target for Notes {
    fn call(&mut self, call: GlCall) {
        assert!(call.is_valid());
        if let GlCall::BindTexture(_, name) = call {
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

    fn frame_time(&self) -> Duration {
        self.call_time * self.calls.len() as u32
    }
}

fn replay_bytes(bytes: &[u8], leads_picture: bool) -> (Notes, Result<(), ReplayError>) {
    let (mut notes, mut replayer) = (Notes::default(), Replayer::default());
    replayer.begin_frame(&mut notes, leads_picture).unwrap();
    let outcome = replayer.state(&mut notes, bytes);
    (notes, outcome)
}

fn encode<'a>(calls: impl IntoIterator<Item = GlCall<'a>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    calls.into_iter().for_each(|call| call.encode(&mut bytes));
    bytes
}

fn replay<'a>(calls: impl IntoIterator<Item = GlCall<'a>>) -> Result<Vec<String>, ReplayError> {
    let (notes, outcome) = replay_bytes(&encode(calls), true);
    outcome.map(|()| notes.calls)
}

fn texture(level: i32, side: i32, image: &[u8]) -> GlCall<'_> {
    GlCall::TexImage2D(TEXTURE_2D, level, RGBA, side, side, 0, RGBA, UNSIGNED_BYTE, image)
}

#[test]
fn calls_keep_their_bytes() {
    let calls = [
        GlCall::Fogfv(FOG_END, [2.0].into()),
        GlCall::Resize(300, 2),
        GlCall::DrawPixels(1, 1, ALPHA, UNSIGNED_BYTE, &[7]),
    ];
    let bytes: &[&[u8]] = &[
        &[64, 0x64, 0x0b, 0, 0, 1, 0, 0, 0, 0x40],
        &[200, 44, 1, 0, 0, 2, 0, 0, 0],
        &[114, 1, 0, 0, 0, 1, 0, 0, 0, 0x06, 0x19, 0, 0, 0x01, 0x14, 0, 0, 1, 0, 0, 0, 7],
    ];
    for (call, &bytes) in calls.into_iter().zip(bytes) {
        assert_eq!(encode([call]), bytes);
        assert_eq!(GlCall::decode(&mut { bytes }), Ok(call));
        assert_eq!(replay_bytes(&bytes[..bytes.len() - 1], true).1, Err(ReplayError::Damaged));
    }
    assert_eq!(replay_bytes(&[199], true).1, Err(ReplayError::UnknownCall(199)));
}

#[test]
fn a_bad_enum_count_or_size_never_reaches_the_driver() {
    for call in [
        GlCall::Enable(VERTEX_ARRAY),
        GlCall::Begin(POLYGON + 1),
        GlCall::Clear(1),
        GlCall::Lightfv(LIGHT7 + 1, POSITION, [0.0; 4].into()),
        GlCall::Lightfv(LIGHT0, POSITION, [0.0; 3].into()),
        GlCall::Lightfv(LIGHT0, FOG, [].into()),
        GlCall::LoadMatrixf([0.0; 15].into()),
        GlCall::TexParameterfv(TEXTURE_2D, TEXTURE_WRAP_S, [3.0].into()),
        texture(0, 2, &[0; 15]),
        texture(0, -1, &[]),
        texture(-1, 1, &[]),
        texture(14, 2, &[]),
        texture(0, i32::MAX, &[]),
        GlCall::TexSubImage2D(TEXTURE_2D, 0, 0, 0, 1, 1, RGB, UNSIGNED_BYTE, &[]),
        GlCall::DrawPixels(1, 1, RGBA, UNSIGNED_SHORT_5_6_5, &[0; 2]),
        GlCall::Bitmap(9, 1, 0.0, 0.0, 0.0, 0.0, &[0]),
        GlCall::PolygonStipple(&[0; 127]),
        GlCall::CopyPixels(i32::MAX, 0, 1, 1, COLOR),
        GlCall::Resize(0, 1),
        GlCall::Resize(8192, 8192),
    ] {
        for bytes in [encode([call]), encode([GlCall::NewList(1, COMPILE), call])] {
            let (notes, outcome) = replay_bytes(&bytes, true);
            assert_eq!(outcome, Err(ReplayError::Invalid(call.describe())));
            assert!(notes.calls.is_empty());
        }
    }
}

#[test]
fn an_update_outside_its_texture_does_nothing() {
    let update =
        |x| GlCall::TexSubImage2D(TEXTURE_2D, 0, x, 0, 2, 1, ALPHA, UNSIGNED_BYTE, &[0; 2]);
    let seen = replay([update(0), texture(0, 4, &[]), update(-1), update(3), update(2)]);
    assert_eq!(seen.unwrap(), [texture(0, 4, &[]).describe(), update(2).describe()]);
}

#[test]
fn a_generated_level_below_a_given_one_takes_updates() {
    let update = GlCall::TexSubImage2D(TEXTURE_2D, 1, 0, 0, 2, 1, ALPHA, UNSIGNED_BYTE, &[0; 2]);
    let seen = replay([texture(0, 4, &[]), texture(2, 1, &[]), update]).unwrap();
    assert_eq!(seen.last(), Some(&update.describe()));
}

#[test]
fn textures_are_bounded_and_deleting_makes_room() {
    let make = |name| [GlCall::BindTexture(TEXTURE_2D, name), texture(0, 4096, &[])];
    assert!(matches!(replay((1..=7).flat_map(make)), Err(ReplayError::TooMuch(512, _))));
    assert!(replay((1..=7).flat_map(|_| make(1))).is_ok());
    let briefly = |name| make(name).into_iter().chain([GlCall::DeleteTexture(name)]);
    assert!(replay((1..=7).flat_map(briefly)).is_ok());
    // Four texels at the top of a pyramid of more than a gigabyte.
    assert!(matches!(replay([texture(13, 2, &[])]), Err(ReplayError::TooMuch(512, _))));
    let names = (0..=MAX_TEXTURES as u32).map(|name| GlCall::BindTexture(TEXTURE_2D, name));
    assert_eq!(replay(names), Err(ReplayError::TooMuch(MAX_TEXTURES, "textures")));
}

#[test]
fn lists_that_call_themselves_end() {
    let run = |body: &[GlCall<'static>]| {
        let end = [GlCall::EndList(), GlCall::CallList(1)];
        replay([&[GlCall::NewList(1, COMPILE)], body, &end].concat())
    };
    assert_eq!(run(&[GlCall::LoadIdentity(), GlCall::CallList(1)]).unwrap().len(), MAX_LIST_DEPTH);
    assert_eq!(run(&[GlCall::CallList(1), GlCall::CallList(1)]), Err(ReplayError::Runaway));
}

#[test]
fn a_frame_that_takes_too_long_is_stopped_also_within_a_list_or_a_primitive() {
    let (clear, vertex) = (GlCall::Clear(COLOR_BUFFER_BIT), GlCall::Vertex3f(0.0, 0.0, 0.0));
    let in_list = [
        &[GlCall::NewList(1, COMPILE)],
        &[clear; 999][..],
        &[GlCall::EndList(), GlCall::CallList(1)],
    ];
    let in_primitive = [&[GlCall::Begin(0)], &[vertex; 999][..]];
    for (calls, most) in
        [(vec![clear; 999], 11), (in_list.concat(), 11), (in_primitive.concat(), 256)]
    {
        let mut notes = Notes { call_time: MAX_FRAME_TIME / 10, ..Notes::default() };
        let mut replayer = Replayer::default();
        replayer.begin_frame(&mut notes, true).unwrap();
        assert_eq!(replayer.state(&mut notes, &encode(calls)), Err(ReplayError::TooSlow));
        assert!((11..=most).contains(&notes.calls.len()));
    }
}

#[test]
fn lists_are_bounded_and_deleting_makes_room() {
    let image = vec![0; 64 << 20];
    let body = encode([texture(0, 4096, &image), GlCall::EndList()]);
    let (mut notes, mut replayer) = (Notes::default(), Replayer::default());
    let mut define = |first: GlCall, name| {
        replayer.state(&mut notes, &encode([first, GlCall::NewList(name, COMPILE)]))?;
        replayer.state(&mut notes, &body)
    };
    (1..=3).try_for_each(|name| define(GlCall::LoadIdentity(), name)).unwrap();
    define(GlCall::DeleteLists(3, u32::MAX), 4).unwrap();
    assert!(matches!(define(GlCall::LoadIdentity(), 5), Err(ReplayError::TooMuch(256, _))));
}

#[test]
fn calls_on_the_wrong_side_of_begin_do_nothing() {
    let vertex = GlCall::Vertex3f(1.0, 2.0, 3.0);
    let seen = replay([
        vertex,
        GlCall::End(),
        GlCall::Begin(0),
        GlCall::Begin(1),
        GlCall::PushMatrix(),
        vertex,
        GlCall::End(),
    ]);
    assert_eq!(seen.unwrap(), ["glBegin(0x0)", "glVertex3f(1, 2, 3)", "glEnd()"]);
}

#[test]
fn only_the_first_program_sizes_and_clears_the_picture() {
    let bytes = encode([GlCall::Resize(30, 20), GlCall::Clear(COLOR_BUFFER_BIT)]);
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
            GlCall::Resize(8, 8),
            GlCall::NewList(1, COMPILE_AND_EXECUTE),
            GlCall::Materialfv(FRONT, SHININESS, [1.0].into()),
            texture(0, 1, &[0; 4]),
            GlCall::CopyTexSubImage2D(TEXTURE_2D, 0, 0, 0, 0, 0, 1, 1),
            GlCall::EndList(),
            GlCall::CallListAt(1),
            GlCall::DeleteLists(1, 1),
        ]);
        changes.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        let (notes, _) = replay_bytes(&bytes, true);
        prop_assert!(notes.size.is_none_or(|(width, height)| width * height <= 16 << 20));
    }
}
