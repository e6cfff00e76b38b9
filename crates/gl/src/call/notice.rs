//! What the preloaded library tells its launcher besides calls. None of it crosses the network.

use super::value::{DecodeError, Value};

/// The variable that names the launcher's socket, which is in the abstract namespace.
pub(crate) const SOCKET_VARIABLE: &str = "FRESHWIRE_GL_SOCKET";

/// In the byte that the launcher greets a program with: send the pixels of each local frame.
pub(crate) const WANTS_PIXELS: u8 = 1;

/// Their opcodes come after those of all calls.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Notice<'a> {
    /// The frame is complete. The program waits for one byte before it goes on.
    Swap,
    /// The name of something that the program used, and that is not streamed.
    Unsupported(&'a [u8]),
    /// The frame as it was drawn locally: width, height and RGB rows, the bottom one first.
    Pixels(u32, u32, &'a [u8]),
}

impl<'a> Notice<'a> {
    const SWAP: u8 = 253;
    const UNSUPPORTED: u8 = 254;
    const PIXELS: u8 = 255;

    #[allow(dead_code)] // Only the preloaded library writes them.
    pub(crate) fn encode(&self, bytes: &mut Vec<u8>) {
        match *self {
            Self::Swap => bytes.push(Self::SWAP),
            Self::Unsupported(name) => {
                bytes.push(Self::UNSUPPORTED);
                name.put(bytes);
            }
            Self::Pixels(width, height, rgb) => {
                bytes.push(Self::PIXELS);
                width.put(bytes);
                height.put(bytes);
                rgb.put(bytes);
            }
        }
    }

    /// Takes one notice off the front of `bytes`, which an error leaves as they were.
    pub(crate) fn decode(bytes: &mut &'a [u8]) -> Result<Self, DecodeError> {
        let rest = &mut { *bytes };
        let notice = match u8::take(rest)? {
            Self::SWAP => Self::Swap,
            Self::UNSUPPORTED => Self::Unsupported(Value::take(rest)?),
            Self::PIXELS => Self::Pixels(u32::take(rest)?, u32::take(rest)?, Value::take(rest)?),
            opcode => return Err(DecodeError::UnknownCall(opcode)),
        };
        *bytes = rest;
        Ok(notice)
    }
}
