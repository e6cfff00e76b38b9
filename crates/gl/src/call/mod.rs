//! OpenGL calls as values and as bytes: an opcode, then the arguments, little-endian.
//!
//! The preloaded library is built from this module too, so it uses the standard library alone.

pub mod enums;
pub(crate) mod image;
pub(crate) mod notice;
pub(crate) mod rules;
pub(crate) mod table;
pub(crate) mod value;

use enums::*;
use image::*;
use rules::*;
pub use value::Floats;
use value::{DecodeError, Value};

macro_rules! define_calls {
    ($($section:ident {$(
        $(#[$doc:meta])*
        $opcode:literal $name:ident($($argument:ident: $type:ty $([$count:expr])?),*)
            $(if $rule:expr)?;
    )*})*) => {
        /// One call of OpenGL. Names and arguments are OpenGL's, without the `gl`.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum GlCall<'a> {
            $($(
                $(#[$doc])*
                #[doc = concat!("\n\nArguments: (", stringify!($($argument),*), ").")]
                $name($($type),*),
            )*)*
        }

        impl<'a> GlCall<'a> {
            /// Appends the call's bytes.
            pub(crate) fn encode(&self, bytes: &mut Vec<u8>) {
                match *self {
                    $($(Self::$name($($argument),*) => {
                        bytes.push($opcode);
                        $($argument.put(bytes);)*
                    })*)*
                }
            }

            /// Takes one call off the front of `bytes`, which an error leaves as they were.
            pub(crate) fn decode(bytes: &mut &'a [u8]) -> Result<Self, DecodeError> {
                let mut rest = *bytes;
                let call = match u8::take(&mut rest)? {
                    $($($opcode => Self::$name($(<$type>::take(&mut rest)?),*),)*)*
                    opcode => return Err(DecodeError::UnknownCall(opcode)),
                };
                *bytes = rest;
                Ok(call)
            }

            pub(crate) fn opcode(&self) -> u8 {
                match self {
                    $($(Self::$name(..) => $opcode,)*)*
                }
            }

            /// Whether every enum is known, and every count and size right and within the limits.
            #[allow(unused_variables)]
            pub(crate) fn is_valid(&self) -> bool {
                match *self {
                    $($(Self::$name($($argument),*) => {
                        true $($(&& $argument.has($count))?)* $(&& $rule)?
                    })*)*
                }
            }

            /// The call as a program would write it, for messages.
            pub(crate) fn describe(&self) -> String {
                match *self {
                    $($(Self::$name($($argument),*) => {
                        let arguments: &[String] = &[$($argument.describe()),*];
                        format!("gl{}({})", stringify!($name), arguments.join(", "))
                    })*)*
                }
            }
        }
    };
}

table::with_calls!(define_calls);

impl GlCall<'_> {
    /// Whether a display list keeps it. The others act at once.
    pub(crate) fn fits_in_list(&self) -> bool {
        use GlCall::*;
        !matches!(self, NewList(..) | EndList() | DeleteLists(..) | DeleteTexture(_))
            && !matches!(self, GenerateMipmap(_) | Resize(..) | Reset())
    }

    /// Whether OpenGL allows it between `glBegin` and `glEnd`.
    pub(crate) fn fits_in_primitive(&self) -> bool {
        use GlCall::*;
        matches!(self, Vertex3f(..) | Vertex4f(..) | Color4f(..) | Normal3f(..))
            || matches!(self, TexCoord2f(..) | TexCoord4f(..) | EdgeFlag(_) | Materialfv(..))
            || matches!(self, CallList(_) | CallListAt(_) | End())
    }
}
