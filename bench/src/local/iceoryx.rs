//! iceoryx2 at its fastest: a typed service each way, one publisher and one subscriber, polling,
//! and the next sample loaned while the last is on its way.

use std::mem::MaybeUninit;
use std::path::Path;

use anyhow::{Context, Result};
use iceoryx2::port::publisher::Publisher;
use iceoryx2::port::subscriber::Subscriber;
use iceoryx2::prelude::*;
use iceoryx2::sample_mut_uninit::SampleMutUninit;

use super::{Bytes, Pipe, Role};

const BUFFER: usize = 1024;

pub struct Iceoryx {
    next: Option<SampleMutUninit<ipc::Service, MaybeUninit<Bytes>, ()>>,
    publisher: Publisher<ipc::Service, Bytes, ()>,
    subscriber: Subscriber<ipc::Service, Bytes, ()>,
    _node: Node<ipc::Service>,
}

impl Pipe for Iceoryx {
    fn open(place: &Path, role: Role) -> Result<Self> {
        set_log_level(LogLevel::Error);
        let node = NodeBuilder::new()
            .signal_handling_mode(SignalHandlingMode::Disabled)
            .create::<ipc::Service>()?;
        let service = |direction: usize| -> Result<_> {
            let name = format!("{}/{}", place.display(), direction % 2);
            Ok(node
                .service_builder(&name.as_str().try_into()?)
                .publish_subscribe::<Bytes>()
                .max_publishers(1)
                .max_subscribers(1)
                .history_size(0)
                .subscriber_max_buffer_size(BUFFER)
                .enable_safe_overflow(false)
                .open_or_create()?)
        };
        let subscriber = service(role as usize + 1)?.subscriber_builder().create()?;
        let publisher = service(role as usize)?.publisher_builder().create()?;
        Ok(Self { next: Some(publisher.loan_uninit()?), publisher, subscriber, _node: node })
    }

    #[inline]
    fn send(&mut self, message: &Bytes) -> Result<()> {
        self.next.take().context("no sample is on loan")?.write_payload(*message).send()?;
        self.next = Some(self.publisher.loan_uninit()?);
        Ok(())
    }

    #[inline]
    fn recv(&mut self, message: &mut Bytes) -> Result<()> {
        loop {
            if let Some(sample) = self.subscriber.receive()? {
                *message = *sample;
                return Ok(());
            }
        }
    }
}
