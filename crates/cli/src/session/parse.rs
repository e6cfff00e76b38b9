//! Reads one line of input.

use std::borrow::Cow;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, general_purpose};
use freshwire::{Key, Outgoing, Priority};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    general_purpose::PAD.with_decode_padding_mode(DecodePaddingMode::Indifferent),
);
const UTF8_MARK: &[u8] = b"\xef\xbb\xbf";

#[derive(Debug, PartialEq)]
pub(super) struct Line<'a> {
    pub(super) action: Action,
    pub(super) data: Cow<'a, [u8]>,
    pub(super) lane: u32,
    pub(super) priority: Option<Priority>,
    pub(super) lifetime: Option<Duration>,
    pub(super) age: Option<Duration>,
}

impl Line<'_> {
    pub(super) fn outgoing(&self) -> Outgoing<'_> {
        let outgoing =
            self.lifetime.into_iter().fold(Outgoing::new(&self.data), Outgoing::lifetime);
        self.age.into_iter().fold(outgoing, Outgoing::age)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Action {
    Set(Key),
    Remove(Key),
    Event,
    Lossy,
    /// The id is the user's own, and comes back with the reply.
    Command(Value),
    Reply {
        id: u64,
        is_error: bool,
    },
}

/// Unknown fields are refused: a mistyped `lifetime_ms` must not quietly disarm a dead-man switch.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields<'a> {
    kind: Kind,
    key: Option<Value>,
    id: Option<Value>,
    #[serde(borrow)]
    data: Option<Text<'a>>,
    #[serde(borrow)]
    data_base64: Option<Text<'a>>,
    #[serde(borrow)]
    error: Option<Text<'a>>,
    lane: Option<u32>,
    #[serde(borrow)]
    priority: Option<Text<'a>>,
    lifetime_ms: Option<f64>,
    /// These let one command's output be another's input.
    age_ms: Option<f64>,
    #[serde(rename = "replaced")]
    _replaced: Option<IgnoredAny>,
    #[serde(rename = "subscriber")]
    _subscriber: Option<IgnoredAny>,
}

/// Borrowed from the line unless it has escapes, which a bare `Option<Cow>` never is.
#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    State,
    Remove,
    Event,
    Lossy,
    Command,
    Reply,
    Stale,
    Synced,
}

/// `None` for a blank line, or a `synced` line that another command printed.
pub(super) fn parse(line: &[u8]) -> Result<Option<Line<'_>>> {
    let json = line.strip_prefix(UTF8_MARK).unwrap_or(line).trim_ascii_end();
    match json.trim_ascii_start() {
        [] => return Ok(None),
        [b'{', ..] => {}
        _ => bail!(
            r#"it is not a JSON object; write one a line, like {{"kind":"event","data":"hi"}}"#
        ),
    }
    let mut fields: Fields = serde_json::from_slice(json).map_err(|error| explain(&error, json))?;
    let Some(action) = fields.action()? else { return Ok(None) };
    if fields.kind == Kind::Stale {
        // It is passed on as a value that has expired, for which the next reader gets a notice.
        (fields.data, fields.lifetime_ms) = (Some(Text(Cow::default())), Some(0.0));
    }
    Ok(Some(Line {
        action,
        data: fields.data()?,
        lane: fields.lane.unwrap_or(0),
        priority: fields.priority.map(|name| priority(&name.0)).transpose()?,
        lifetime: fields.lifetime_ms.map(|ms| duration("lifetime_ms", ms)).transpose()?,
        age: fields.age_ms.map(|ms| duration("age_ms", ms)).transpose()?,
    }))
}

impl<'a> Fields<'a> {
    fn action(&mut self) -> Result<Option<Action>> {
        let action = match self.kind {
            Kind::State | Kind::Stale => Action::Set(key(self.key.take())?),
            Kind::Remove => Action::Remove(key(self.key.take())?),
            Kind::Synced => return Ok(None),
            Kind::Event => Action::Event,
            Kind::Lossy => Action::Lossy,
            Kind::Command => Action::Command(
                (self.id.take().filter(|id| id.is_number() || id.is_string()))
                    .context(r#"a command needs an "id": any number or string, for its reply"#)?,
            ),
            Kind::Reply => Action::Reply {
                id: (self.id.take().and_then(|id| id.as_u64()))
                    .context(r#"a reply needs the "id" that its command was printed with"#)?,
                is_error: self.error.is_some(),
            },
        };
        ensure!(self.key.is_none(), r#"only state has a "key"; leave it out, or send "state""#);
        ensure!(self.id.is_none(), r#"only a command or a reply has an "id"; put it in "data""#);
        let is_reply = self.kind == Kind::Reply;
        ensure!(self.error.is_none() || is_reply, r#"only a reply has an "error"; use "data""#);
        Ok(Some(action))
    }

    fn data(&mut self) -> Result<Cow<'a, [u8]>> {
        match (self.data.take(), self.error.take(), self.data_base64.take()) {
            (None, None, None) if self.kind == Kind::Remove => Ok(Cow::default()),
            _ if self.kind == Kind::Remove => bail!(r#"a removal has no "data"; leave it out"#),
            (None, None, None) => bail!(r#""data" is missing; for no bytes, write "data":"""#),
            (Some(Text(text)), None, None) | (None, Some(Text(text)), None) => Ok(match text {
                Cow::Borrowed(text) => text.as_bytes().into(),
                Cow::Owned(text) => text.into_bytes().into(),
            }),
            (None, None, Some(Text(text))) => {
                Ok(BASE64.decode(&*text).context(r#""data_base64" is not standard Base64"#)?.into())
            }
            _ => bail!(r#"give only one of "data", "data_base64" and "error""#),
        }
    }
}

fn key(value: Option<Value>) -> Result<Key> {
    match value {
        Some(Value::String(name)) => Ok(name.into()),
        value => (value.and_then(|value| value.as_u64()).map(Key::from))
            .context(r#"it needs a "key": a string, or a whole number from 0 to 2^64 - 1"#),
    }
}

fn priority(name: &str) -> Result<Priority> {
    let found = Priority::ALL.into_iter().find(|priority| priority.to_string() == name);
    found.context(r#""priority" must be "urgent", "high", "normal" or "bulk""#)
}

fn duration(field: &str, milliseconds: f64) -> Result<Duration> {
    Duration::try_from_secs_f64(milliseconds / 1e3)
        .map_err(|_| anyhow!("\"{field}\" is out of range; give milliseconds, from 0 up"))
}

/// The parser counts lines from the one that it was given, so only its column is kept.
fn explain(error: &serde_json::Error, json: &[u8]) -> anyhow::Error {
    let (text, column) = (error.to_string(), error.column());
    let problem = text.rsplit_once(" at line ").map_or(&*text, |(problem, _)| problem);
    let advice = if str::from_utf8(json).is_err() {
        r#"save the input as UTF-8, and put other bytes in "data_base64""#
    } else if problem.ends_with("expected a string") {
        "put it in quotes (jq's `tojson` does that)"
    } else if error.is_data() {
        "`--help` shows the fields"
    } else {
        "write one whole JSON object a line"
    };
    anyhow!("{problem:.300} at column {column}; {advice}")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn line(text: &str) -> Line<'_> {
        parse(text.as_bytes()).unwrap().unwrap()
    }

    #[test]
    fn every_field_is_read() {
        let text = r#"{"kind":"state","key":"7","data":"a\n","lane":3,"priority":"bulk","lifetime_ms":0.5,"age_ms":2}"#;
        let expected = Line {
            action: Action::Set("7".into()),
            data: b"a\n"[..].into(),
            lane: 3,
            priority: Some(Priority::Bulk),
            lifetime: Some(Duration::from_micros(500)),
            age: Some(Duration::from_millis(2)),
        };
        assert_eq!(line(text), expected);
    }

    #[test]
    fn plain_text_is_not_copied() {
        assert!(matches!(line(r#"{"kind":"event","data":"hi"}"#).data, Cow::Borrowed(b"hi")));
    }

    #[test]
    fn base64_needs_no_padding() {
        assert_eq!(*line(r#"{"kind":"lossy","data_base64":"/w"}"#).data, [0xff]);
        assert_eq!(*line(r#"{"kind":"lossy","data_base64":"/w=="}"#).data, [0xff]);
    }

    #[test]
    fn a_bad_line_is_told_what_is_wrong() {
        for (text, complaint) in [
            ("hello", "not a JSON object"),
            (r#"{"kind":"event","data":"cut"#, "one whole JSON object"),
            (r#"{"kind":"evnt","data":""}"#, "unknown variant `evnt`"),
            (r#"{"kind":"state","key":1,"data":"","lifetime":9}"#, "unknown field `lifetime`"),
            (r#"{"kind":"state","data":""}"#, r#"needs a "key""#),
            (r#"{"kind":"state","key":-1,"data":""}"#, r#"needs a "key""#),
            (r#"{"kind":"state","key":1}"#, r#""data" is missing"#),
            (r#"{"kind":"state","key":1,"data":{"x":1}}"#, "put it in quotes"),
            (r#"{"kind":"state","key":1,"data":"","lifetime_ms":-1}"#, "out of range"),
            (r#"{"kind":"remove","key":1,"data":"x"}"#, "a removal has no"),
            (r#"{"kind":"event","key":1,"data":""}"#, "only state has"),
            (r#"{"kind":"event","data":"","data_base64":""}"#, "only one of"),
            (r#"{"kind":"event","data_base64":"?"}"#, "Base64"),
            (r#"{"kind":"event","data":"","priority":"top"}"#, "urgent"),
            (r#"{"kind":"command","data":""}"#, r#"needs an "id""#),
            (r#"{"kind":"reply","id":"a","data":""}"#, "printed with"),
        ] {
            let error = parse(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(complaint), "{text}: {error}");
        }
    }
}
