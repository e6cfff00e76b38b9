//! Invitations. One step is a token. Two are an expiry and a name, which are given the signature
//! that no fuzzer could guess.

use std::sync::LazyLock;
use std::time::Duration;

use jsonwebtoken::{Algorithm, EncodingKey, Header};

use super::{AUDIENCE, Claims, Invitation, Keyring, PKCS8_HEAD, seed};

const SECRET: &str = "the hub's own token";

static KEYRING: LazyLock<Keyring> = LazyLock::new(|| {
    let keyring = Keyring::default();
    keyring.set_secret(SECRET);
    keyring
});

/// No change to a member's invitation lets it run a relay, and signed claims mean what they say.
pub fn run(steps: &[Vec<u8>]) {
    match steps {
        [token] => {
            let token = String::from_utf8_lossy(token);
            assert!(!KEYRING.check(&token).is_ok_and(|pass| pass.may_relay) || token == SECRET);
        }
        [expiry, name, ..] => {
            let exp = expiry.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
            let name = String::from_utf8_lossy(name).into_owned();
            let token = sign(exp, name.clone());
            let before = jsonwebtoken::get_current_timestamp();
            assert!(KEYRING.is_signed(&token));
            if let Ok(pass) = KEYRING.check(&token) {
                assert!(exp > before && pass.name == Some(name) && !pass.may_relay);
            }
        }
        [] => {}
    }
}

fn sign(exp: u64, name: String) -> String {
    let claims = Claims { aud: AUDIENCE.into(), exp, sub: Some(name), relay: false };
    let key = EncodingKey::from_ed_der(&[PKCS8_HEAD, seed(SECRET).as_ref()].concat());
    jsonwebtoken::encode(&Header::new(Algorithm::EdDSA), &claims, &key).unwrap()
}

/// An invitation that lasts, and its claims.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    let token = Invitation::new(Duration::MAX).name("ada").sign(SECRET).unwrap();
    vec![vec![token.into()], vec![vec![0x7f; 5], b"ada".into()]]
}

#[test]
fn the_seed_is_an_invitation() {
    assert!(KEYRING.check(str::from_utf8(&seeds()[0][0]).unwrap()).is_ok());
    seeds().iter().for_each(|seed| run(seed));
}

#[test]
fn an_invitation_that_expired_when_time_began_is_refused() {
    let token = sign(0, "ada".into());
    assert!(KEYRING.check(&token).unwrap_err().to_string().contains("expired"));
}
