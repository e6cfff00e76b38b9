//! A member's files and frame streams.

use std::path::Path;

use freshwire::stream::{Config, Reader, Writer};

use super::files::Files;
use super::session::Session;
use super::{Member, Update};
#[cfg(feature = "web")]
use crate::parcel::Parcel;
use crate::stream_name::StreamName;
use crate::wire::Record;
use crate::{Error, RefusalKind};

impl Member {
    /// Offers a member the file at `path` under `name`, and returns the transfer's id. Receiving
    /// drives it on at both ends, and tells of it in [`Update::File`].
    pub fn send_file(&self, to: &str, name: &str, path: impl AsRef<Path>) -> Result<u64, Error> {
        self.session.lock().with_files(|files| files.offer(to, name, path.as_ref()))
    }

    /// Accepts an offered file into a folder, or under a path of its own. It appears there when it
    /// is whole and its checksum is right, and never replaces a file.
    pub fn accept_file(&self, id: u64, path: impl AsRef<Path>) -> Result<(), Error> {
        self.session.lock().with_files(|files| files.accept(id, path.as_ref()))
    }

    /// Declines an offered file, or ends a transfer in either direction.
    pub fn cancel_file(&self, id: u64) -> Result<(), Error> {
        self.session.lock().with_files(|files| files.cancel(id))
    }

    /// Sends `parcels`, and returns those that have come. From the first call on, files are the
    /// caller's job.
    #[cfg(feature = "web")]
    pub(crate) fn swap_parcels(&self, parcels: Vec<Parcel>) -> Vec<Parcel> {
        let mut session = self.session.lock();
        session.files.parcels.extend(parcels);
        session.serve_files();
        session.files.diverted.replace(Vec::new()).unwrap_or_default()
    }

    /// Opens a frame stream, such as a voice, for those who see this member's avatar and
    /// [`subscribe`](Self::subscribe). It ends with the connection, so open it on each `Connected`.
    pub fn open_stream(&self, config: &Config) -> Result<Writer, Error> {
        let mut session = self.session.lock();
        StreamName::new(self.name(), config.info().name())?;
        session.terms()?.quota.check_stream(1, config.info())?;
        session.spend(0)?;
        let link = session.parts().1.ok_or(Error::Disconnected)?;
        let opened = link.channel.open_stream(config);
        opened.map_err(|error| RefusalKind::Other.because(error.to_string()).into())
    }

    /// Asks for a member's stream. An [`Update::Stream`] comes whenever that stream is open and the
    /// member's avatar is in view, and its reader ends when either is no longer so.
    pub fn subscribe(&self, member: &str, stream: &str) -> Result<(), Error> {
        self.session.lock().subscribe(StreamName::new(member, stream)?, true)
    }

    /// No longer asks for a member's stream.
    pub fn unsubscribe(&self, member: &str, stream: &str) -> Result<(), Error> {
        self.session.lock().subscribe(StreamName::new(member, stream)?, false)
    }
}

impl Session {
    fn with_files<T>(
        &mut self,
        act: impl FnOnce(&mut Files) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.parts().1.ok_or(Error::Disconnected)?;
        self.spend(0)?;
        let outcome = act(&mut self.files);
        self.serve_files();
        self.wake();
        outcome
    }

    fn subscribe(&mut self, stream: StreamName, is_on: bool) -> Result<(), Error> {
        if self.subscriptions.contains(&stream) != is_on {
            self.spend(0)?;
            if !self.subscriptions.remove(&stream) {
                self.subscriptions.insert(stream.clone());
            }
            self.tell(&Record::Subscribe { stream, is_on });
            self.flush();
        }
        Ok(())
    }
}

pub(super) fn stream_update(reader: Reader) -> Option<Update> {
    let StreamName { member, name } = StreamName::parse(reader.name())?;
    Some(Update::Stream { sender: member.to_string(), name: name.to_string(), reader })
}
