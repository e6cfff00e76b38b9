//! iceoryx2 at its fastest: a slice service each way, one publisher and one subscriber, polling,
//! and the next sample loaned, and left uninitialised, while the last is on its way.

use std::mem::MaybeUninit;
use std::path::Path;

use anyhow::{Context, Result};
use iceoryx2::port::publisher::Publisher;
use iceoryx2::port::subscriber::Subscriber;
use iceoryx2::prelude::*;
use iceoryx2::sample_mut_uninit::SampleMutUninit;

use super::{Exchange, Role};

pub struct Iceoryx {
    next: Option<SampleMutUninit<ipc::Service, [MaybeUninit<u64>], ()>>,
    words: usize,
    publisher: Publisher<ipc::Service, [u64], ()>,
    subscriber: Subscriber<ipc::Service, [u64], ()>,
    _node: Node<ipc::Service>,
}

impl Exchange for Iceoryx {
    fn open(place: &Path, role: Role, bytes: usize) -> Result<Self> {
        set_log_level(LogLevel::Error);
        let node = NodeBuilder::new()
            .signal_handling_mode(SignalHandlingMode::Disabled)
            .create::<ipc::Service>()?;
        let service = |direction: usize| -> Result<_> {
            let name = format!("{}/{}", place.display(), direction % 2);
            Ok(node
                .service_builder(&name.as_str().try_into()?)
                .publish_subscribe::<[u64]>()
                .max_publishers(1)
                .max_subscribers(1)
                .history_size(0)
                .open_or_create()?)
        };
        let words = bytes / size_of::<u64>();
        let subscriber = service(role as usize + 1)?.subscriber_builder().create()?;
        let publisher = service(role as usize)?;
        let publisher = publisher.publisher_builder().initial_max_slice_len(words).create()?;
        let next = Some(publisher.loan_slice_uninit(words)?);
        Ok(Self { next, words, publisher, subscriber, _node: node })
    }

    #[inline]
    fn send(&mut self, number: u64) -> Result<()> {
        let mut sample = self.next.take().context("no sample is on loan")?;
        sample.payload_mut()[0].write(number);
        // SAFETY: the rest is shared memory, which holds valid integers, and is never read.
        unsafe { sample.assume_init() }.send()?;
        self.next = Some(self.publisher.loan_slice_uninit(self.words)?);
        Ok(())
    }

    #[inline]
    fn recv(&mut self) -> Result<u64> {
        loop {
            if let Some(sample) = self.subscriber.receive()? {
                return Ok(sample[0]);
            }
        }
    }
}
