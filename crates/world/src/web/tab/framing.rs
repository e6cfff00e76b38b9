//! Cuts a tab's WebSocket messages into requests, and packs notices into messages for it.
//! `messages.rs` draws the layout.

use std::iter;

use super::clock::Clock;
use super::fault::Fault;
use super::messages::{Notice, Request};

const LENGTHS_BYTES: usize = 8;
/// Decoded JSON takes many times its size.
const MAX_JSON_BYTES: usize = 256 << 10;
/// The module sends far fewer. It bounds the answers to one message.
const MAX_RECORDS: usize = 4096;

/// A message for the tab.
pub(super) struct Batch {
    bytes: Vec<u8>,
    clock: Clock,
    needs_credit: bool,
}

/// A request that may not be understood, with its data.
pub(super) type Record<'a> = (Result<Request, Fault>, &'a [u8]);

/// The records of a message. An outer error means that the rest cannot be read.
pub(super) fn split(mut message: &[u8]) -> impl Iterator<Item = Result<Record<'_>, Fault>> {
    let mut count = 0;
    iter::from_fn(move || {
        count += 1;
        (!message.is_empty()).then(|| match count > MAX_RECORDS {
            true => Err(Fault::garbled("it has too many records")),
            false => take_record(&mut message).ok_or_else(|| Fault::garbled("it is cut short")),
        })
    })
}

fn take_record<'a>(message: &mut &'a [u8]) -> Option<Record<'a>> {
    let mut length = || Some(u32::from_le_bytes(message.split_off(..4)?.try_into().ok()?) as usize);
    let (json_bytes, data_bytes) = (length()?, length()?);
    let (json, data) = (message.split_off(..json_bytes)?, message.split_off(..data_bytes)?);
    let request = match json.len() > MAX_JSON_BYTES {
        true => Err("its names and lists exceed 256 KiB".into()),
        false => serde_json::from_slice(json).map_err(|error| error.to_string()),
    };
    let explain =
        |why| Fault::new("other", format!("the call is malformed: {why}; check its arguments"));
    Some((request.map_err(explain), data))
}

impl Batch {
    pub(super) fn new(clock: Clock, needs_credit: bool) -> Self {
        Self { bytes: Vec::new(), clock, needs_credit }
    }

    pub(super) fn push(&mut self, notice: &Notice, data: &[u8]) {
        if self.is_empty() {
            let (time, needs_credit) = (self.clock.now(), self.needs_credit);
            self.append(&Notice::Batch { time, needs_credit }, &[]);
        }
        self.append(notice, data);
    }

    fn append(&mut self, notice: &Notice, data: &[u8]) {
        let start = self.bytes.len();
        self.bytes.extend([0; LENGTHS_BYTES]);
        serde_json::to_writer(&mut self.bytes, notice).expect("every notice is valid JSON");
        let lengths = [self.bytes.len() - start - LENGTHS_BYTES, data.len()];
        let lengths = lengths.map(|length| (length as u32).to_le_bytes());
        self.bytes[start..][..LENGTHS_BYTES].copy_from_slice(lengths.as_flattened());
        self.bytes.extend_from_slice(data);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes.len()
    }

    pub(super) fn finish(self) -> Vec<u8> {
        self.bytes
    }
}
