//! Join tokens: JSON Web Tokens, signed with Ed25519.
//!
//! The signing key is derived from the token of a hub's or relay's own ticket. So whoever has that
//! ticket can invite others with no call to the hub, and a relay can check the hub's invitations
//! with the public key alone.

#[cfg(any(test, fuzzing))]
pub mod fuzzing;

use std::time::Duration;

use freshwire::Ticket;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use parking_lot::RwLock;
use ring::signature::{Ed25519KeyPair, KeyPair};
use ring::{digest, hmac, rand};
use serde::{Deserialize, Serialize};

use crate::name::Name;
use crate::{Refusal, RefusalKind};

pub(crate) type PublicKey = [u8; 32];

/// The tokens' `aud` claim, which is also their format's version.
const AUDIENCE: &str = "freshwire-world/1";
/// A PKCS #8 document for Ed25519, up to its seed (RFC 8410).
const PKCS8_HEAD: &[u8] = b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20";

/// The terms of a ticket that admits members, and that expires.
///
/// ```
/// # use std::time::Duration;
/// # use freshwire_world::{Hub, Invitation, Map, Member};
/// # let hub = Hub::builder(Map::building()).bind()?.spawn()?;
/// let ticket = Invitation::new(Duration::from_secs(3600)).name("ada").issue(hub.ticket())?;
/// assert!(Member::join(&ticket, "bob").is_err());
/// let ada = Member::join(&ticket, "ada")?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Invitation {
    valid_for: Duration,
    name: Option<String>,
    relay: bool,
}

#[derive(Serialize, Deserialize)]
struct Claims {
    aud: String,
    exp: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sub: Option<String>,
    #[serde(default)]
    relay: bool,
}

impl Invitation {
    /// For members of any name. It is checked at each login, so a member that is connected stays
    /// when it expires, but cannot come back.
    pub fn new(valid_for: Duration) -> Self {
        Self { valid_for, name: None, relay: false }
    }

    /// Admits only this name, and lets it take over from whoever has logged in under it.
    pub fn name(mut self, name: impl Into<String>) -> Self {
        self.name = Some(name.into());
        self
    }

    /// Whether its holder may also run a relay. Unlike the hub's own ticket, it cannot invite to the
    /// hub. Default: no.
    pub fn relay(mut self, may_relay: bool) -> Self {
        self.relay = may_relay;
        self
    }

    /// Signs it with a hub's or relay's `own` ticket. The result leads to the same place.
    ///
    /// # Errors
    /// If `own` has no token or is itself an invitation, if the name is malformed, or if it is
    /// both for a name and for a relay.
    pub fn issue(&self, own: &Ticket) -> Result<Ticket, Refusal> {
        let secret = own.token().filter(|token| !is_invitation(token)).ok_or_else(|| {
            RefusalKind::BadToken
                .because("this ticket cannot invite; use the one that the hub itself wrote")
        })?;
        let token = self.sign(secret)?;
        own.with_token(&token).map_err(|error| RefusalKind::BadToken.because(error.to_string()))
    }

    pub(crate) fn sign(&self, secret: &str) -> Result<String, Refusal> {
        self.name.as_deref().map(Name::of_member).transpose()?;
        if self.relay && self.name.is_some() {
            let text = "a relay admits members of any name; invite either a relay or one name";
            return Err(RefusalKind::BadToken.because(text));
        }
        let claims = Claims {
            aud: AUDIENCE.into(),
            exp: jsonwebtoken::get_current_timestamp().saturating_add(self.valid_for.as_secs()),
            sub: self.name.clone(),
            relay: self.relay,
        };
        let key = EncodingKey::from_ed_der(&[PKCS8_HEAD, seed(secret).as_ref()].concat());
        jsonwebtoken::encode(&Header::new(Algorithm::EdDSA), &claims, &key)
            .map_err(|error| RefusalKind::BadToken.because(format!("cannot sign: {error}")))
    }
}

pub(crate) fn is_invitation(token: &str) -> bool {
    token.contains('.')
}

fn seed(secret: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), AUDIENCE.as_bytes())
}

/// What a good token allows.
#[derive(Debug)]
pub(crate) struct Pass {
    pub(crate) name: Option<String>,
    pub(crate) may_relay: bool,
    pub(crate) is_owner: bool,
}

impl Pass {
    pub(crate) const OWNER: Self = Self { name: None, may_relay: true, is_owner: true };
}

/// The keys of one router and of those above it. Its listener shares this.
#[derive(Default)]
pub(crate) struct Keyring(RwLock<Keys>);

#[derive(Default)]
struct Keys {
    /// The hash of the own ticket's token, so that comparing takes no tell-tale time.
    secret: Vec<u8>,
    own: Option<PublicKey>,
    above: Vec<PublicKey>,
}

impl Keyring {
    pub(crate) fn set_secret(&self, secret: &str) {
        let pair = Ed25519KeyPair::from_seed_unchecked(seed(secret).as_ref());
        let mut keys = self.0.write();
        keys.secret = hash(secret);
        keys.own = pair.ok().and_then(|pair| pair.public_key().as_ref().try_into().ok());
    }

    /// Returns whether they are others than before.
    pub(crate) fn set_above(&self, above: &[PublicKey]) -> bool {
        std::mem::replace(&mut self.0.write().above, above.into()) != above
    }

    pub(crate) fn is_own(&self, key: &PublicKey) -> bool {
        self.0.read().own.as_ref() == Some(key)
    }

    pub(crate) fn public_keys(&self) -> Vec<PublicKey> {
        let keys = self.0.read();
        keys.own.iter().chain(&keys.above).copied().collect()
    }

    /// Whether a peer may connect. An expired token may, so that its login can be told as much.
    pub(crate) fn is_signed(&self, token: &str) -> bool {
        self.claims(token).is_some()
    }

    pub(crate) fn check(&self, token: &str) -> Result<Pass, Refusal> {
        if self.0.read().secret == hash(token) {
            return Ok(Pass::OWNER);
        }
        let problem = match self.claims(token) {
            Some(claims) if jsonwebtoken::get_current_timestamp() < claims.exp => {
                return Ok(Pass { name: claims.sub, may_relay: claims.relay, is_owner: false });
            }
            Some(_) => "the ticket has expired; ask for a new one",
            None => "the ticket was not issued for this world; ask for a new one",
        };
        Err(RefusalKind::BadToken.because(problem))
    }

    /// `None` if none of the keys has signed it. It may have expired.
    fn claims(&self, token: &str) -> Option<Claims> {
        let mut validation = Validation::new(Algorithm::EdDSA);
        validation.set_audience(&[AUDIENCE]);
        validation.validate_exp = false;
        self.public_keys().iter().find_map(|key| {
            let decoded = jsonwebtoken::decode(token, &DecodingKey::from_ed_der(key), &validation);
            decoded.ok().map(|token| token.claims)
        })
    }
}

fn hash(token: &str) -> Vec<u8> {
    digest::digest(&digest::SHA256, token.as_bytes()).as_ref().to_vec()
}

pub(crate) fn random() -> u64 {
    #[cfg(test)]
    if let Some(number) = crate::tests::seeded_number() {
        return number;
    }
    let bytes = rand::generate(&rand::SystemRandom::new()).expect("the system has random numbers");
    u64::from_le_bytes(bytes.expose())
}
