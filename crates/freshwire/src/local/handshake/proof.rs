//! Proofs of a token. The token itself is never sent, since whoever can write to the folder could
//! pose as the listener.

use std::io;

use ring::hmac;
use ring::rand::{SecureRandom, SystemRandom};

pub(in crate::local) type Nonce = [u8; 16];

pub(in crate::local) fn nonce() -> io::Result<Nonce> {
    let mut nonce = Nonce::default();
    SystemRandom::new().fill(&mut nonce).or(Err(io::Error::other("no random numbers")))?;
    Ok(nonce)
}

/// Shows that one side of one handshake knows a token.
pub(in crate::local) struct Proof<'a> {
    pub(in crate::local) token: &'a [u8],
    pub(in crate::local) nonces: [Nonce; 2],
}

#[derive(Clone, Copy)]
pub(in crate::local) enum Prover {
    Client,
    Listener,
}

impl Proof<'_> {
    /// Empty if there is no token.
    pub(in crate::local) fn make(&self, prover: Prover) -> Vec<u8> {
        if self.token.is_empty() {
            return Vec::new();
        }
        hmac::sign(&self.key(), &self.statement(prover)).as_ref().to_vec()
    }

    pub(in crate::local) fn holds(&self, prover: Prover, proof: &[u8]) -> bool {
        !self.token.is_empty() && hmac::verify(&self.key(), &self.statement(prover), proof).is_ok()
    }

    fn key(&self) -> hmac::Key {
        hmac::Key::new(hmac::HMAC_SHA256, self.token)
    }

    fn statement(&self, prover: Prover) -> Vec<u8> {
        [b"freshwire local", &[prover as u8][..], self.nonces.as_flattened()].concat()
    }
}
