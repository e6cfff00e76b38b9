//! Identity files. One step is a file. Three are a key, a token and a port, which are given the
//! `check` line that no fuzzer could guess.

use super::{BASE64, Engine, Identity, MAGIC, VERSION, check, decode_text};

/// Whatever is taken for an identity is written and read back the same.
pub fn run(steps: &[Vec<u8>]) {
    let Ok(identity) = read(steps) else { return };
    let text = identity.to_text(identity.port.unwrap());
    let again = Identity::parse(&text).unwrap();
    assert_eq!((again.key, again.token, again.port), (identity.key, identity.token, identity.port));
}

fn read(steps: &[Vec<u8>]) -> Result<Identity, String> {
    let texts: Vec<_> = steps.iter().map(|step| decode_text(step)).collect();
    let [key, token, port] = &texts[..] else { return Identity::parse(&texts.concat()) };
    let check = check(key, token, port);
    Identity::parse(&format!(
        "{MAGIC} {VERSION}\nkey {key}\ntoken {token}\nport {port}\ncheck {check}\n"
    ))
}

/// A file as it is written, the same in UTF-16, and its fields.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    let text = Identity { key: [7; 32], token: "secret".into(), port: None }.to_text(7000);
    let wide = format!("\u{feff}# arm\r{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let fields = [BASE64.encode([7; 32]), "secret".into(), "7000".into()].map(String::into_bytes);
    vec![vec![text.into()], vec![wide], fields.into()]
}

#[test]
fn the_seeds_are_identities() {
    for seed in seeds() {
        assert_eq!(read(&seed).map(|identity| identity.port), Ok(Some(7000)));
        run(&seed);
    }
}
