//! Identity files, which keep a listener's key, token and port, and so its ticket, over a restart.

#[cfg(any(test, fuzzing))]
pub mod fuzzing;

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::digest::{SHA256, digest};
use ring::rand::{SecureRandom, SystemRandom};

use crate::BindError;

const MAGIC: &str = "freshwire-identity";
const VERSION: &str = "1";
const FIELDS: [&str; 4] = ["key", "token", "port", "check"];
const TOKEN_BYTES: usize = 16;
const CHECK_BYTES: usize = 6;
const NAME_BYTES: usize = 4;
/// Anything longer is some other file.
const MAX_FILE_BYTES: u64 = 64 << 10;

/// A listener's secrets. It has no `Debug`, so that they stay out of logs.
pub(crate) struct Identity {
    /// The seed of an Ed25519 key.
    key: [u8; 32],
    token: String,
    /// `None` until it is in a file.
    port: Option<u16>,
}

/// Bytes from the system's secure generator.
pub(crate) fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    SystemRandom::new().fill(&mut bytes).expect("the system has no source of random numbers");
    bytes
}

impl Identity {
    pub(crate) fn generate() -> Self {
        Self { key: random(), token: BASE64.encode(random::<TOKEN_BYTES>()), port: None }
    }

    /// Reads `path`, or makes a new identity if there is no such file.
    pub(crate) fn load_or_generate(path: &Path) -> Result<Self, BindError> {
        let mut bytes = Vec::new();
        match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)) {
            Ok(_) => Self::parse(&decode_text(&bytes))
                .map_err(|problem| BindError::DamagedIdentity { path: path.to_owned(), problem }),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Self::generate()),
            Err(error) => {
                Err(BindError::io(format!("read the identity file {}", path.display()))(error))
            }
        }
    }

    pub(crate) fn key(&self) -> &[u8; 32] {
        &self.key
    }

    pub(crate) fn token(&self) -> &str {
        &self.token
    }

    /// `name`, with an ending that lasts as long as the key does, and gives nothing of it away.
    pub(crate) fn unique_name(&self, name: &str) -> String {
        let hash = digest(&SHA256, &[b"freshwire-name ", &self.key[..]].concat());
        let digits = hash.as_ref()[..NAME_BYTES].iter().map(|byte| format!("{byte:02x}"));
        format!("{name}-{}", digits.collect::<String>())
    }

    pub(crate) fn port(&self) -> Option<u16> {
        self.port
    }

    /// Writes it to `path` with `port`, unless the file says so already.
    pub(crate) fn keep(&mut self, path: &Path, port: u16) -> Result<(), BindError> {
        let kept = self.port.replace(port);
        if kept == Some(port) {
            return Ok(());
        }
        write_privately(path, &self.to_text(port), kept.is_some())
            .map_err(BindError::io(format!("write the identity file {}", path.display())))
    }

    fn to_text(&self, port: u16) -> String {
        let (key, token) = (BASE64.encode(self.key), &self.token);
        let check = check(&key, token, &port.to_string());
        format!("{MAGIC} {VERSION}\nkey {key}\ntoken {token}\nport {port}\ncheck {check}\n")
    }

    /// The error says what is wrong, and quotes nothing that may be secret.
    fn parse(text: &str) -> Result<Self, String> {
        let mut lines = (1..)
            .zip(text.split_inclusive('\n').flat_map(|line| line.trim_end().split('\r')))
            .map(|(number, line)| (number, line.split_whitespace().collect::<Vec<_>>()))
            .filter(|(_, words)| words.first().is_some_and(|word| !word.starts_with('#')));
        match lines.next().ok_or("it is empty")?.1[..] {
            [MAGIC, VERSION] => {}
            [MAGIC, _] => return Err("it is of a version that this Freshwire does not know".into()),
            _ => return Err(format!("it does not begin with `{MAGIC} {VERSION}`")),
        }
        let mut values = [None; FIELDS.len()];
        for (number, words) in lines {
            match (FIELDS.iter().position(|&field| field == words[0]), &words[1..]) {
                (Some(field), &[value]) if values[field].is_none() => values[field] = Some(value),
                // A later release may add lines, and must not lock this one out by that.
                (None, _) => {}
                _ => return Err(format!("line {number} is repeated or malformed")),
            }
        }
        let value =
            |field: usize| values[field].ok_or(format!("it has no `{}` line", FIELDS[field]));
        let (key, token, port) = (value(0)?, value(1)?, value(2)?);
        if value(3)? != check(key, token, port) {
            return Err("its contents do not match its `check` line".into());
        }
        let key = BASE64.decode(key).ok().and_then(|key| key.try_into().ok());
        Ok(Self {
            key: key.ok_or("its key is malformed")?,
            token: token.to_owned(),
            port: Some(port.parse().map_err(|_| "its port is malformed")?),
        })
    }
}

/// Without this, a damaged key or token would silently void every ticket.
fn check(key: &str, token: &str, port: &str) -> String {
    BASE64.encode(
        &digest(&SHA256, format!("{key} {token} {port}").as_bytes()).as_ref()[..CHECK_BYTES],
    )
}

/// Also reads a file that a Windows editor or shell has saved again.
fn decode_text(bytes: &[u8]) -> String {
    let utf16 = |units: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&units.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    match bytes {
        [0xff, 0xfe, units @ ..] => utf16(units, u16::from_le_bytes),
        [0xfe, 0xff, units @ ..] => utf16(units, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, text @ ..] | text => String::from_utf8_lossy(text).into_owned(),
    }
}

/// The file appears whole or not at all, and only its owner can read it.
fn write_privately(path: &Path, text: &str, replace: bool) -> io::Result<()> {
    // A link to the file stays a link.
    let path = if replace { fs::canonicalize(path)? } else { std::path::absolute(path)? };
    let folder = path.parent().ok_or(ErrorKind::IsADirectory)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(text.as_bytes())?;
    file.as_file().sync_all()?;
    if replace { file.persist(&path) } else { file.persist_noclobber(&path) }?;
    // Windows cannot open a folder so.
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "freshwire-identity 1\n\
                        key BwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwc\n\
                        token secret\n\
                        port 7000\n\
                        check mnS5EOaN\n";

    fn rewritten(bytes: &[u8]) -> Result<String, String> {
        Identity::parse(&decode_text(bytes)).map(|read| read.to_text(read.port.unwrap()))
    }

    #[test]
    fn the_format_is_fixed() {
        let identity = Identity { key: [7; 32], token: "secret".into(), port: None };
        assert_eq!(identity.to_text(7000), TEXT);
        assert_eq!(identity.unique_name("hub"), "hub-bde62d18");
    }

    #[test]
    fn a_file_reads_the_same_however_an_editor_saved_it() {
        let utf16 = format!("\u{feff}{TEXT}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        let texts = [
            TEXT.replace('\n', "\r\n"),
            TEXT.replace('\n', "\r"),
            TEXT.replace('\n', " \n\n"),
            TEXT.trim_end().to_owned(),
            format!("\u{feff}# the left arm\n{TEXT}"),
        ];
        for saved in texts.map(String::into_bytes).into_iter().chain([utf16]) {
            assert_eq!(rewritten(&saved).as_deref(), Ok(TEXT));
        }
    }

    #[test]
    fn every_cut_and_every_changed_byte_is_reported_without_the_secrets() {
        for at in 0..TEXT.len() - 1 {
            let mut changed = TEXT.as_bytes().to_vec();
            changed[at] ^= 1;
            for damaged in [&changed[..], &TEXT.as_bytes()[..at]] {
                let problem = rewritten(damaged).unwrap_err();
                assert!(!problem.contains("secret") && !problem.contains("BwcH"), "{problem}");
            }
        }
    }
}
