//! The shape of a map's file, and the words for a value of the wrong shape.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use toml::Spanned;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct File {
    #[serde(rename = "version")]
    _version: Option<u32>,
    pub(super) reach: Option<u16>,
    #[serde(default)]
    pub(super) room: List<RoomTable>,
    #[serde(default)]
    pub(super) door: List<DoorTable>,
}

/// Read first and alone, since a newer file's other fields may be unknown.
#[derive(Deserialize)]
pub(super) struct Versioned {
    pub(super) version: Option<Spanned<u32>>,
}

pub(super) type Numbers = Spanned<List<f32>>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a room, with a name, a min and a max")]
pub(super) struct RoomTable {
    pub(super) name: Spanned<String>,
    pub(super) min: Numbers,
    pub(super) max: Numbers,
    #[serde(default)]
    pub(super) spawns: List<Numbers>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a door, with the rooms that it is between")]
pub(super) struct DoorTable {
    pub(super) between: Spanned<List<Spanned<String>>>,
    pub(super) at: Option<Numbers>,
}

/// A `Vec` that says how it should have been written, and not just "expected a sequence".
pub(super) struct List<T>(Vec<T>);

trait Listed {
    const EXPECTED: &str;
}

impl Listed for f32 {
    const EXPECTED: &str = "a position; write each as [x, y, z]";
}

impl Listed for Numbers {
    const EXPECTED: &str = "a list of positions; write it as [[x, y, z], [x, y, z]]";
}

impl Listed for Spanned<String> {
    const EXPECTED: &str = r#"two rooms; write them as ["hall", "lab"]"#;
}

impl Listed for RoomTable {
    const EXPECTED: &str = "a list of rooms; begin each with [[room]], in double brackets";
}

impl Listed for DoorTable {
    const EXPECTED: &str = "a list of doors; begin each with [[door]], in double brackets";
}

impl<'de, T: Listed + Deserialize<'de>> Deserialize<'de> for List<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(ListVisitor(PhantomData)).map(Self)
    }
}

struct ListVisitor<T>(PhantomData<T>);

impl<'de, T: Listed + Deserialize<'de>> Visitor<'de> for ListVisitor<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(T::EXPECTED)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items))
    }
}

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for List<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

/// The parser's message, without the names of Rust's types.
pub(super) fn in_plain_words(message: &str) -> String {
    const WORDS: [(&str, &str); 7] = [
        ("expected f32", "expected a number, with no quotes"),
        ("expected u16", "expected a whole number from 0 to 65535"),
        ("expected u32", "expected a whole number"),
        ("expected a string", "expected a name in quotes"),
        ("invalid type: map", "found a table"),
        ("invalid type: sequence", "found a list"),
        ("invalid type:", "found"),
    ];
    WORDS.iter().fold(message.trim().into(), |text, (jargon, plain)| text.replace(jargon, plain))
}
