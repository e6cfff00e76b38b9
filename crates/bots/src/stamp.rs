//! What bots put in their payloads and events. It never leaves a run, so it needs no version.

use std::time::Duration;

/// The size of a [`Stamp`].
pub const MIN_PAYLOAD_BYTES: usize = 16;

/// The start of a bot's payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    /// Tells this crowd's bots from all other members.
    pub(crate) run: u32,
    pub(crate) bot: u32,
    /// How many moves the bot has made.
    pub(crate) step: u32,
    /// When it made this one, on the crowd's clock. It wraps.
    pub(crate) micros: u32,
}

impl Stamp {
    pub(crate) fn write(self, payload: &mut [u8]) {
        let words = [self.run, self.bot, self.step, self.micros].map(u32::to_le_bytes);
        payload[..MIN_PAYLOAD_BYTES].copy_from_slice(words.as_flattened());
    }

    #[inline]
    pub(crate) fn read(payload: &[u8]) -> Option<Self> {
        let [run, bot, step, micros] = payload.as_chunks().0.first_chunk()?.map(u32::from_le_bytes);
        Some(Self { run, bot, step, micros })
    }

    pub(crate) fn age(self, now: Duration) -> Duration {
        Duration::from_micros((now.as_micros() as u32).wrapping_sub(self.micros).into())
    }
}

/// A bot's event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Note {
    pub(crate) bot: usize,
    /// From 1 up.
    pub(crate) serial: u64,
    /// The move that it pins.
    pub(crate) step: u32,
    /// When the event before it was sent, which tells whether an outage excuses losing that.
    pub(crate) previous_sent: Duration,
}

impl Note {
    pub(crate) fn to_bytes(self) -> Vec<u8> {
        let micros = self.previous_sent.as_micros() as u64;
        [self.bot as u64, self.serial, self.step.into(), micros].map(u64::to_le_bytes).concat()
    }

    pub(crate) fn read(data: &[u8]) -> Option<Self> {
        let [bot, serial, step, micros] = data.as_chunks().0.first_chunk()?.map(u64::from_le_bytes);
        let previous_sent = Duration::from_micros(micros);
        Some(Self { bot: bot as usize, serial, step: step as u32, previous_sent })
    }
}
