//! The least world that can be shown a forgery: routers and members on virtual time.

use std::task::Waker;
use std::time::Duration;

use freshwire::sim::{LinkConfig, Simulation};
use freshwire::stream::{Config, Writer};
use freshwire::{Call, Channel, ConnectError, Listener, Options};

use super::samples::{self, VETTED};
use crate::dial::{Dial, Dialled, Search};
use crate::link::channel_options;
use crate::router::{Router, Settings};
use crate::{Audience, Hooks, Member, Quota, Update};

pub(crate) const TICK: Duration = Duration::from_millis(2);
pub(crate) const PATIENCE: Duration = Duration::from_secs(60);

/// Gives out one connection, to the first router or a rogue.
pub(crate) struct Once(pub(crate) Option<Channel>);

impl Dial for Once {
    fn start(&mut self, _: Search) {}

    fn cancel(&mut self) {}

    fn poll(&mut self, _: &Waker) -> Option<Result<Dialled, ConnectError>> {
        self.0.take().map(|channel| Ok(Dialled { channel, ticket: 0, token: samples::token(0) }))
    }
}

struct Vetting;

impl Hooks for Vetting {
    fn vetted_topics(&self) -> Vec<String> {
        vec![VETTED.into()]
    }
}

pub(crate) struct Stage {
    pub(crate) routers: Vec<Router>,
    /// Last, since the routers need its clock.
    simulation: Simulation,
}

fn options() -> Options {
    channel_options(Options::new()).max_stream_bytes(1 << 20)
}

impl Stage {
    pub(crate) fn new() -> Self {
        Self { routers: Vec::new(), simulation: Simulation::new(0) }
    }

    pub(crate) fn add_hub(&mut self) {
        let hub = Router::hub(samples::map(), Quota::new(), Box::new(Vetting), Settings::default());
        self.serve(hub.unwrap());
    }

    pub(crate) fn add_relay(&mut self, upstream: Channel) {
        let dial = Box::new(Once(Some(upstream)));
        self.serve(Router::relay(samples::name("site"), dial, PATIENCE, Settings::default()));
    }

    fn serve(&mut self, mut router: Router) {
        let listener = Listener::builder(self.routers.len().to_string()).options(options());
        router.keyring().set_secret(samples::TOKENS[self.routers.len()]);
        router.listen(self.simulation.listen(listener).unwrap());
        self.routers.push(router);
    }

    /// A channel to the router of this number.
    pub(crate) fn connect(&mut self, router: usize) -> Channel {
        let builder = Channel::builder(router.to_string()).options(options());
        self.simulation.connect(builder, LinkConfig::default()).unwrap().0
    }

    pub(crate) fn pair(&mut self) -> (Channel, Channel) {
        let links = [LinkConfig::default(), LinkConfig::default()];
        let (one, other, _) = self.simulation.pair_with(links, [options(), options()]).unwrap();
        (one, other)
    }

    pub(crate) fn member(&self, name: &str, channel: Channel) -> Member {
        let options = Options::new().driver(self.simulation.driver());
        let builder = Member::builder("", name).options(options);
        builder.start_with(Box::new(Once(Some(channel)))).unwrap()
    }

    pub(crate) fn tick(&mut self, duration: Duration) {
        self.routers.iter_mut().for_each(|router| router.turn(Duration::ZERO));
        self.simulation.run_for(duration);
    }
}

/// An honest member, who does whichever deed it is told to.
pub(crate) struct Ada {
    member: Member,
    call: Option<Call>,
    stream: Option<Writer>,
    pub(crate) is_connected: bool,
    pub(crate) has_lost_connection: bool,
}

impl Ada {
    pub(crate) const DEEDS: u8 = 10;

    pub(crate) fn new(stage: &Stage, channel: Channel) -> Self {
        let member = stage.member("ada", channel);
        Self { member, call: None, stream: None, is_connected: false, has_lost_connection: false }
    }

    pub(crate) fn act(&mut self, deed: u8) {
        let member = &self.member;
        _ = match deed % Self::DEEDS {
            0 => member.put("ball", [1.0, 1.0, 1.0], [deed]),
            1 => member.move_to([f32::from(deed % 20), 1.0, 1.0]),
            2 => member.try_send(Audience::Everyone, VETTED, "hi"),
            3 => member.hand_over("ball", Some("eve")),
            4 => member.remove("hat").and(member.set_stays("ball", true)),
            5 => member.join_group("red").and(member.sync()),
            6 => member.try_command(Some("eve"), "go", PATIENCE).map(|call| self.call = Some(call)),
            7 => member.subscribe("eve", "mic"),
            8 => member.open_stream(&Config::new("mic", 8)).map(|it| self.stream = Some(it)),
            _ => member.put("hat", [1.0, 1.0, 1.0], [deed]),
        };
    }

    pub(crate) fn read(&mut self) {
        loop {
            match self.member.try_recv() {
                Ok(None) => return,
                Ok(Some(Update::Connected)) => self.is_connected = true,
                Ok(Some(Update::Command { command, .. })) => _ = command.try_reply(b"done"),
                Ok(Some(Update::Entered(object) | Update::Changed(object))) => {
                    assert!(object.room() < self.member.map().unwrap().rooms().len());
                }
                Ok(Some(Update::Disconnected)) | Err(_) => return self.has_lost_connection = true,
                Ok(Some(_)) => {}
            }
        }
    }

    /// Whether it has an object of this id in view.
    #[cfg(test)]
    pub(crate) fn sees(&self, id: &str) -> bool {
        self.member.object(id).is_some()
    }
}
