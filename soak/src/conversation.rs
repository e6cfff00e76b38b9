//! One end of a channel on which both ends send every kind of message, and check the other's.
//!
//! The client ends it with a farewell on lane 0 that gives its count of events, and the server
//! answers with its own. That is how the loss of a lane's last events would show.

use anyhow::{Context, Result, bail, ensure};
use freshwire::{Call, Channel, Closed, CommandError, Message, SendError};
use rand::Rng;
use rand_pcg::Pcg64Mcg;

use crate::frames::{Camera, Viewer};
use crate::lanes::{Checker, Talker, fitted};
use crate::role::{self, PATIENCE};
use crate::stamp;

/// A busy machine makes the links slow. With more events than this unread, a side waits, or else
/// its backlog would look like a leak.
const WINDOW: u64 = 40;

pub(crate) struct Conversation {
    pub(crate) channel: Channel,
    /// One end is killed from time to time, and the other redials.
    is_mortal: bool,
    talker: Talker<freshwire::Lane>,
    checker: Checker,
    camera: Camera,
    viewer: Viewer,
    call: Option<(u64, Call)>,
    commands_sent: u64,
    last_command_run: u64,
    /// How many of our events the peer had read at its last reply.
    events_read: u64,
    is_reachable: bool,
    has_said_farewell: bool,
    events_announced: Option<u64>,
}

impl Conversation {
    pub(crate) fn new(channel: Channel, is_mortal: bool) -> Self {
        Self {
            channel,
            is_mortal,
            talker: Talker::new(),
            checker: Checker::new(is_mortal),
            camera: Camera::default(),
            viewer: Viewer::new(false),
            call: None,
            commands_sent: 0,
            last_command_run: 0,
            events_read: 0,
            is_reachable: true,
            has_said_farewell: false,
            events_announced: None,
        }
    }

    pub(crate) fn events_heard(&self) -> u64 {
        self.checker.events
    }

    pub(crate) fn is_congested(&self) -> bool {
        self.is_reachable && !self.is_mortal && self.talker.events > self.events_read + WINDOW
    }

    pub(crate) fn has_heard_farewell(&self) -> bool {
        self.events_announced.is_some()
    }

    /// Whether every event that the peer ever sent has come.
    pub(crate) fn is_complete(&self) -> bool {
        self.events_announced == Some(self.checker.events)
    }

    /// Checks all that has come, and returns the end of the channel if that has.
    pub(crate) fn listen(&mut self, random: &mut Pcg64Mcg) -> Result<Option<Closed>> {
        loop {
            match self.channel.try_recv() {
                Ok(Some(message)) => self.hear(message)?,
                Ok(None) => return self.viewer.watch(random).map(|()| None),
                Err(closed) => return Ok(Some(closed)),
            }
        }
    }

    fn hear(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Stream(reader) => self.viewer.add(reader),
            Message::Event(farewell) if farewell.lane() == 0 => {
                let [events] = stamp::read(farewell.data())?;
                ensure!(self.events_announced.replace(events).is_none(), "a farewell came twice");
            }
            Message::Command(command) => {
                let [serial] = stamp::read(command.data())?;
                ensure!(serial > self.last_command_run, "command {serial} came twice");
                self.last_command_run = serial;
                // If this fails, the caller's outcome shows it.
                let _ = command.try_reply(&stamp::write([serial, self.checker.events], 0));
            }
            Message::Unreachable => self.is_reachable = false,
            Message::Reachable => self.is_reachable = true,
            Message::Reset(_) => {
                self.checker = Checker::new(true);
                self.last_command_run = 0;
                role::count("resets");
            }
            message => self.checker.check(&message)?,
        }
        Ok(())
    }

    pub(crate) fn speak(&mut self, is_leaving: bool, random: &mut Pcg64Mcg) -> Result<()> {
        match self.try_to_speak(is_leaving, random) {
            // `listen` reports that, after what had arrived.
            Err(_) if self.channel.closed().is_some() => Ok(()),
            outcome => outcome.with_context(|| format!("with {:?}", self.channel.stats())),
        }
    }

    fn try_to_speak(&mut self, is_leaving: bool, random: &mut Pcg64Mcg) -> Result<()> {
        if self.has_said_farewell {
            return Ok(());
        }
        self.follow_call()?;
        let (is_congested, channel) = (self.is_congested(), &mut self.channel);
        if is_leaving {
            if self.call.is_none() {
                let farewell = stamp::write([self.talker.events], 0);
                self.has_said_farewell = fitted(channel.try_send(&farewell))?;
            }
            return Ok(());
        }
        if !is_congested {
            self.talker.talk(random, |number, priority| Ok(channel.lane(number, priority)?))?;
            self.camera.film(true, random, |config| channel.open_stream(config))?;
        }
        if self.call.is_none() && random.random_ratio(1, 4) {
            self.commands_sent += 1;
            match channel.try_command(&stamp::write([self.commands_sent], 0), PATIENCE) {
                Err(SendError::Full) => {}
                call => self.call = Some((self.commands_sent, call?)),
            }
        }
        Ok(())
    }

    fn follow_call(&mut self) -> Result<()> {
        let Some((serial, call)) = &mut self.call else { return Ok(()) };
        match call.try_wait() {
            None => return Ok(()),
            Some(Ok(reply)) => {
                let [answered, events_read] = stamp::read(reply.data())?;
                ensure!(answered == *serial, "a command got another's reply");
                self.events_read = events_read;
                role::count("commands");
            }
            Some(Err(CommandError::NotRun(_) | CommandError::Unknown(_))) if self.is_mortal => {}
            Some(Err(error)) => {
                bail!("command {serial}, on the {} path: {error}", self.channel.path())
            }
        }
        self.call = None;
        Ok(())
    }
}
