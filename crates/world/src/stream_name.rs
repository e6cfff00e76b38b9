//! What a member's frame stream is called. Beyond its first link it is `NAME@MEMBER`.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::name::Name;
use crate::{Refusal, RefusalKind};

/// With its member's name, it must still fit a stream's name.
const MAX_BYTES: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct StreamName {
    pub(crate) member: Name,
    pub(crate) name: Name,
}

impl StreamName {
    pub(crate) fn new(member: &str, name: &str) -> Result<Self, Refusal> {
        if name.len() > MAX_BYTES || name.contains('@') {
            return Err(RefusalKind::BadName.because(format!(
                "a stream's name holds at most {MAX_BYTES} bytes and no @; choose another than {name:?}"
            )));
        }
        Ok(Self { member: Name::of_member(member)?, name: Name::new("a stream's name", name)? })
    }

    pub(crate) fn parse(full: &str) -> Option<Self> {
        let (name, member) = full.split_once('@')?;
        Self::new(member, name).ok()
    }
}

impl fmt::Display for StreamName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.name, self.member)
    }
}
