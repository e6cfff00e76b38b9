//! The names of members, objects, rooms, groups and topics.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use smol_str::{SmolStr, format_smolstr};

use crate::{Refusal, RefusalKind};

const MAX_BYTES: usize = 255;
const MAX_MEMBER_BYTES: usize = 64;
/// An avatar's id is its member's name behind this.
const AVATAR_MARK: char = '@';

/// 1 to 255 bytes of text with no control characters. It is cheap to clone.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Name(SmolStr);

impl Name {
    /// `what` names the thing in a refusal, as in "a group's name".
    pub(crate) fn new(what: &str, text: &str) -> Result<Self, Refusal> {
        Self::within(MAX_BYTES, what, text)
    }

    pub(crate) fn of_member(text: &str) -> Result<Self, Refusal> {
        Self::within(MAX_MEMBER_BYTES, "a member's name", text)
    }

    /// The id of an object that is no avatar.
    pub(crate) fn of_object(text: &str) -> Result<Self, Refusal> {
        if text.starts_with(AVATAR_MARK) {
            return Err(RefusalKind::BadName.because(format!(
                "ids that begin with {AVATAR_MARK} are kept for avatars; choose another than {text:?}"
            )));
        }
        Self::new("an object's id", text)
    }

    fn within(limit: usize, what: &str, text: &str) -> Result<Self, Refusal> {
        let problem = match text.len() {
            0 => "is empty; give it one character or more".to_owned(),
            bytes if bytes > limit => {
                format!("holds at most {limit} bytes, not {bytes}; shorten it")
            }
            _ if text.contains(char::is_control) => {
                format!("cannot hold control characters; take them out of {text:?}")
            }
            _ => return Ok(Self(text.into())),
        };
        Err(RefusalKind::BadName.because(format!("{what} {problem}")))
    }

    /// The id of this member's avatar.
    pub(crate) fn avatar(&self) -> Self {
        Self(format_smolstr!("{AVATAR_MARK}{self}"))
    }

    /// The member whose avatar has this id.
    pub(crate) fn avatar_of(&self) -> Option<&str> {
        self.strip_prefix(AVATAR_MARK)
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&**self, f)
    }
}

impl fmt::Debug for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&**self, f)
    }
}

impl Serialize for Name {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl<'de> Deserialize<'de> for Name {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new("a name", <&str>::deserialize(deserializer)?).map_err(de::Error::custom)
    }
}
