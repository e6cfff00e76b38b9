//! How a member joins.

use std::fmt;
use std::time::Duration;

use freshwire::{Options, Path};

use super::Member;
use super::session::{Identity, Session};
use crate::clock::Time;
use crate::dial::{Dial, Dialler, Routes, SEARCH_GRACE};
use crate::name::Name;
use crate::wire::Secret;
use crate::{Error, Place, Position, RefusalKind};

/// Prepares a [`Member`].
#[derive(Debug)]
#[must_use]
pub struct MemberBuilder {
    routes: Routes,
    name: String,
    credential: Secret<Vec<u8>>,
    start: Start,
    payload: Vec<u8>,
    is_observer: bool,
    timeout: Duration,
}

/// Where the avatar first stands.
#[derive(Clone, Debug)]
pub(super) enum Start {
    FirstRoom,
    At(Position),
    In(String),
    Carried,
    Observer,
}

impl MemberBuilder {
    pub(super) fn new(world: impl fmt::Display, name: &str) -> Self {
        Self {
            routes: Routes::new(world),
            name: name.into(),
            credential: Secret(Vec::new()),
            start: Start::FirstRoom,
            payload: Vec::new(),
            is_observer: false,
            timeout: Duration::from_secs(10),
        }
    }

    /// A further hub or relay of the same world, for when those before it do not answer.
    pub fn fallback(mut self, world: impl fmt::Display) -> Self {
        self.routes.add(world);
        self
    }

    /// Where the avatar starts. Default: a spawn point of the map's first room.
    pub fn at<'a>(mut self, place: impl Into<Place<'a>>) -> Self {
        self.start = match place.into() {
            Place::At(position) => Start::At(position),
            Place::In(room) => Start::In(room.into()),
            Place::Carried => Start::Carried,
        };
        self
    }

    /// The avatar's first payload. Default: none.
    pub fn payload(mut self, payload: impl AsRef<[u8]>) -> Self {
        self.payload = payload.as_ref().into();
        self
    }

    /// Whether it joins with no avatar, to [`watch`](Member::watch) rooms of its choice. Default: no.
    pub fn observer(mut self, is_observer: bool) -> Self {
        self.is_observer = is_observer;
        self
    }

    /// Up to 4 KiB for the hub's [`check_login`](crate::Hooks::check_login), such as a password.
    pub fn credential(mut self, credential: impl AsRef<[u8]>) -> Self {
        self.credential = Secret(credential.as_ref().into());
        self
    }

    /// The one path to take. Default: the local one if it can.
    pub fn path(mut self, path: impl Into<Option<Path>>) -> Self {
        self.routes.path = path.into();
        self
    }

    /// The options of its channel. The limits on keys, state and events' bytes are set for you.
    /// With a [driver](Options::driver), its blocking calls turn that.
    pub fn options(mut self, options: Options) -> Self {
        self.routes.options = options;
        self
    }

    /// How long joining may take. Later connections have no limit. Default: 10 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Connects, logs in, and waits until all that is around it is in view. Receiving then begins
    /// with `Connected`, `Entered` for each of those objects, and `Synced`.
    pub fn join(self) -> Result<Member, Error> {
        let (deadline, member) = (self.deadline(), self.start()?);
        member.block(deadline, Session::arrival).unwrap_or(Err(Error::TimedOut))?;
        Ok(member)
    }

    /// [`join`](Self::join) on any executor. If the future is dropped, the member logs out.
    pub async fn join_async(self) -> Result<Member, Error> {
        let (deadline, member) = (self.deadline(), self.start()?);
        member.until(deadline, Session::arrival).await.unwrap_or(Err(Error::TimedOut))?;
        Ok(member)
    }

    fn deadline(&self) -> Time {
        Time::now() + self.timeout + SEARCH_GRACE
    }

    /// Begins to [`join`](Self::join), and returns at once. Receiving drives it on, and gives
    /// [`Connected`](crate::Update::Connected) or the error.
    pub fn start(self) -> Result<Member, Error> {
        self.routes.check()?;
        let dial = Dialler::new(self.routes.clone());
        self.start_with(Box::new(dial))
    }

    pub(crate) fn start_with(self, dial: Box<dyn Dial>) -> Result<Member, Error> {
        let driver = self.routes.options.own_driver().cloned();
        let Self { name, credential: Secret(credential), start, payload, timeout, .. } = self;
        if credential.len() > crate::wire::MAX_CREDENTIAL_BYTES {
            let text =
                format!("a credential holds 4 KiB, not {} bytes; shorten it", credential.len());
            return Err(RefusalKind::OverQuota.because(text).into());
        }
        let start = match start {
            start if !self.is_observer => start,
            Start::FirstRoom if payload.is_empty() => Start::Observer,
            _ => {
                let text = "an observer has no avatar; give it no place and no payload";
                return Err(RefusalKind::BadPlace.because(text).into());
            }
        };
        let identity = Identity { name: Name::of_member(&name)?, credential, start, payload };
        Ok(Member::new(Session::new(identity, dial, timeout), driver))
    }
}
