//! Makes a member for a tab, with the rights of the tab's own token.

use std::collections::HashMap;
use std::sync::Arc;
use std::task::Waker;

use freshwire::ConnectError;
use parking_lot::Mutex;

use super::fault::Fault;
use super::framing;
use super::messages::{Login, Request, VERSION};
use crate::Member;
use crate::dial::{Dial, Dialled, Dialler, Search};
use crate::web::server::Site;
use crate::web::socket::Bell;
use crate::wire::Secret;

const VISIT_BYTES: std::ops::RangeInclusive<usize> = 16..=128;

/// The connections by their tabs' secrets. A tab may come back before its old connection is known
/// to be dead, and must not find its own name taken.
#[derive(Default)]
pub(in crate::web) struct Visits(Mutex<HashMap<String, Arc<Bell>>>);

/// An entry in the visits, until this is dropped.
pub(super) struct Visit<'a> {
    visits: &'a Visits,
    secret: String,
    bell: Arc<Bell>,
}

/// Connects as the gateway, and logs in with the tab's token. A login on the local path that had
/// none would count as the hub's owner, and this type cannot make one.
struct OnBehalf {
    dialler: Dialler,
    token: Secret<String>,
}

/// The hub's answer comes as the member's first update.
pub(super) fn start<'a>(
    message: &[u8],
    site: &'a Site,
    bell: &Arc<Bell>,
) -> Result<(Member, Visit<'a>), Fault> {
    let Some(Ok((Ok(Request::Login(login)), data))) = framing::split(message).next() else {
        let text = "the login is malformed; check the types of the name, the token and the place";
        return Err(Fault::new("other", text));
    };
    let Login { version, token, name, visit, at, observer, credential_bytes } = login;
    if version != VERSION {
        let text = format!("the gateway speaks version {VERSION}, not {version}; reload the page");
        return Err(Fault::new("other", text));
    }
    if token.is_empty() {
        return Err(Fault::new("badToken", "a browser needs a token; ask for an invitation"));
    }
    let parts =
        data.split_at_checked(credential_bytes).filter(|_| VISIT_BYTES.contains(&visit.len()));
    let (credential, payload) = parts.ok_or_else(|| Fault::garbled("the login lacks a part"))?;

    let builder = Member::builder("", &name).credential(credential).payload(payload);
    let builder = at.iter().fold(builder.observer(observer), |builder, at| builder.at(at.place()));
    let visit = site.visits.begin(visit, bell);
    let dial = OnBehalf { dialler: Dialler::new(site.world.clone()), token: Secret(token) };
    Ok((builder.start_with(Box::new(dial))?, visit))
}

impl Visits {
    fn begin(&self, secret: String, bell: &Arc<Bell>) -> Visit<'_> {
        self.0.lock().insert(secret.clone(), bell.clone()).inspect(|earlier| earlier.stop());
        Visit { visits: self, secret, bell: bell.clone() }
    }
}

impl Drop for Visit<'_> {
    fn drop(&mut self) {
        let mut visits = self.visits.0.lock();
        if visits.get(&self.secret).is_some_and(|bell| Arc::ptr_eq(bell, &self.bell)) {
            visits.remove(&self.secret);
        }
    }
}

impl Dial for OnBehalf {
    fn start(&mut self, search: Search) {
        self.dialler.start(search);
    }

    fn cancel(&mut self) {
        self.dialler.cancel();
    }

    fn poll(&mut self, waker: &Waker) -> Option<Result<Dialled, ConnectError>> {
        let dialled = self.dialler.poll(waker)?;
        Some(dialled.map(|dialled| Dialled { token: Some(self.token.clone()), ..dialled }))
    }
}
