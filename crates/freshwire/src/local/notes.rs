//! Notes: replies and cancellations, in a queue of their own so that no lane holds them up.

use freshwire_proto::{Limits, Payload, Stamp, Time};
use freshwire_shm::{Consumer, Corrupt, Producer};

use super::format::{self, kind};
use super::refusal::Refusal;

pub(super) struct NoteSender {
    /// Each note's tag is its size.
    producer: Producer<usize>,
    waiting_bytes: usize,
}

impl NoteSender {
    pub(super) fn new(producer: Producer<usize>) -> Self {
        Self { producer, waiting_bytes: 0 }
    }

    pub(super) fn send(&mut self, note: &[u8], limits: &Limits) -> Result<(), Refusal> {
        let bytes = note.len();
        if self.producer.should_reclaim(bytes) || !self.has_room(bytes, limits) {
            self.producer.reclaim(|_, bytes| self.waiting_bytes -= bytes)?;
        }
        if !self.has_room(bytes, limits) {
            return Err(Refusal::Full);
        }
        let draft = format::draft(kind::NOTE, 0, 0, note, Stamp::lasting(Time::ZERO));
        self.producer.append(&draft, false, bytes)?;
        self.waiting_bytes += bytes;
        Ok(())
    }

    fn has_room(&self, bytes: usize, limits: &Limits) -> bool {
        let waiting = (self.producer.head() - self.producer.tail()) as usize;
        waiting == 0 || waiting < limits.events && self.waiting_bytes + bytes <= limits.event_bytes
    }

    /// How many notes have been sent.
    pub(super) fn head(&self) -> u64 {
        self.producer.head()
    }
}

pub(super) fn take(consumer: &mut Consumer) -> Result<Option<Payload>, Corrupt> {
    let Some(taken) = consumer.take()? else { return Ok(None) };
    if taken.header.kind != kind::NOTE {
        return Err(Corrupt::Kind);
    }
    let note = match taken.inline_body() {
        Some(body) => Payload::from_prefix(&body, taken.body_bytes()),
        None => {
            let mut body = Vec::new();
            taken.read_body(&mut body)?;
            body.into()
        }
    };
    taken.finish()?;
    Ok(Some(note))
}
