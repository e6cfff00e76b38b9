//! What a piece of state is filed under.

use std::fmt;

use smol_str::SmolStr;

const INLINE_NAME_BYTES: usize = 23;

/// Names one piece of state within a lane: an integer, or a name of up to 255 bytes.
///
/// The integer `7` and the name `"7"` are different keys. Making a key from an integer or from a
/// name of up to 23 bytes allocates nothing, and neither does cloning any key.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(Repr);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Repr {
    Integer(u64),
    Name(SmolStr),
}

impl Key {
    /// The integer, unless this key is a name.
    #[inline]
    pub fn as_integer(&self) -> Option<u64> {
        match self.0 {
            Repr::Integer(integer) => Some(integer),
            Repr::Name(_) => None,
        }
    }

    /// The name, unless this key is an integer.
    #[inline]
    pub fn as_name(&self) -> Option<&str> {
        match &self.0 {
            Repr::Integer(_) => None,
            Repr::Name(name) => Some(name),
        }
    }
}

impl From<u64> for Key {
    #[inline]
    fn from(integer: u64) -> Self {
        Self(Repr::Integer(integer))
    }
}

impl From<&str> for Key {
    #[inline]
    fn from(name: &str) -> Self {
        // Unlike `new`, this is inlined, so a literal is made when the program is compiled.
        let is_short = name.len() <= INLINE_NAME_BYTES;
        Self(Repr::Name(if is_short { SmolStr::new_inline(name) } else { SmolStr::new(name) }))
    }
}

impl From<String> for Key {
    fn from(name: String) -> Self {
        name.as_str().into()
    }
}

impl From<&String> for Key {
    fn from(name: &String) -> Self {
        name.as_str().into()
    }
}

impl From<&Key> for Key {
    #[inline]
    fn from(key: &Key) -> Self {
        key.clone()
    }
}

impl PartialEq<u64> for Key {
    fn eq(&self, integer: &u64) -> bool {
        self.as_integer() == Some(*integer)
    }
}

impl PartialEq<str> for Key {
    fn eq(&self, name: &str) -> bool {
        self.as_name() == Some(name)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Integer(integer) => integer.fmt(f),
            Repr::Name(name) => name.fmt(f),
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Repr::Integer(integer) => integer.fmt(f),
            Repr::Name(name) => name.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_of_any_length_is_kept_whole() {
        for name in (0..=crate::MAX_NAME_BYTES).map(|bytes| "k".repeat(bytes)) {
            assert_eq!(Key::from(&name).as_name(), Some(&*name));
        }
    }
}
