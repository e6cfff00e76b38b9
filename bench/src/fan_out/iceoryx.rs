//! iceoryx2 as its manual has it for the newest value: a buffer of one that overflows safely, and
//! an event to wake subscribers that sleep.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use iceoryx2::port::listener::Listener;
use iceoryx2::port::notifier::Notifier;
use iceoryx2::port::publisher::Publisher;
use iceoryx2::prelude::*;
use iceoryx2::service::port_factory::{event, publish_subscribe};

use super::SUBSCRIBERS;
use super::values::{Subscriber, Topic, Value};

/// After a flood, a subscriber that waited with no timeout was seen to stay asleep.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

type Service = ipc::Service;

pub struct Iceoryx {
    publisher: Publisher<Service, Value, ()>,
    notifier: Option<Notifier<Service>>,
    _services: Services,
}

pub struct Reader {
    subscriber: iceoryx2::port::subscriber::Subscriber<Service, Value, ()>,
    listener: Listener<Service>,
    _services: Services,
}

struct Services {
    values: publish_subscribe::PortFactory<Service, Value, ()>,
    events: event::PortFactory<Service>,
    _node: Node<Service>,
}

impl Services {
    fn open(place: &Path) -> Result<Self> {
        set_log_level(LogLevel::Error);
        let node = NodeBuilder::new()
            .signal_handling_mode(SignalHandlingMode::Disabled)
            .create::<Service>()?;
        let name = place.display().to_string().as_str().try_into()?;
        let values = node
            .service_builder(&name)
            .publish_subscribe::<Value>()
            .max_publishers(1)
            .max_subscribers(SUBSCRIBERS)
            .history_size(0)
            .subscriber_max_buffer_size(1)
            .enable_safe_overflow(true)
            .open_or_create()?;
        let events = node.service_builder(&name).event().event_id_max_value(1).open_or_create()?;
        Ok(Self { values, events, _node: node })
    }
}

impl Topic for Iceoryx {
    type Subscriber = Reader;

    fn open(place: &Path, sleep: bool) -> Result<Self> {
        let services = Services::open(place)?;
        let publisher = services.values.publisher_builder().create()?;
        let notifier = sleep.then(|| services.events.notifier_builder().create()).transpose()?;
        Ok(Self { publisher, notifier, _services: services })
    }

    fn subscribe(place: &Path) -> Result<Reader> {
        let services = Services::open(place)?;
        let subscriber = services.values.subscriber_builder().create()?;
        let listener = services.events.listener_builder().create()?;
        Ok(Reader { subscriber, listener, _services: services })
    }

    #[inline]
    fn publish(&mut self, value: &Value) -> Result<()> {
        self.publisher.loan_uninit()?.write_payload(*value).send()?;
        self.notifier.as_ref().map(Notifier::notify).transpose()?;
        Ok(())
    }
}

impl Subscriber for Reader {
    #[inline]
    fn recv(&mut self, value: &mut Value) -> Result<()> {
        while !self.try_recv(value)? {
            self.listener.timed_wait(|_| (), LONGEST_SLEEP)?;
        }
        Ok(())
    }

    #[inline]
    fn try_recv(&mut self, value: &mut Value) -> Result<bool> {
        Ok(self.subscriber.receive()?.map(|sample| *value = *sample).is_some())
    }
}
