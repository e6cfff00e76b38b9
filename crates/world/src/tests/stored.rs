//! What users have on disk, as the first release wrote it: invitations and maps.

use std::time::Duration;

use super::bytes;
use crate::token::Keyring;
use crate::{Invitation, Map, RefusalKind, wire};

// These were signed with OpenSSL, by the key that follows from the token `secret`.
const HEADER: &str = "eyJ0eXAiOiJKV1QiLCJhbGciOiJFZERTQSJ9";
/// `{"aud":"freshwire-world/1","exp":18446744073709551615,"sub":"ada","relay":false}`
const FOR_ADA: &str = "\
    eyJhdWQiOiJmcmVzaHdpcmUtd29ybGQvMSIsImV4cCI6MTg0NDY3NDQwNzM3MDk1NTE2MTUsInN1YiI6ImFkYSIsInJl\
    bGF5IjpmYWxzZX0.ubOAkKRIMoGWan2oR1VZbtDZXUt6rRtr91arnQoxIcDqyb4zSc8H1ymaCTXIxKmlmqu1AA8peqko\
    rqEII6sTCg";
/// `{"aud":"freshwire-world/1","exp":1099511627776,"relay":true,"later":1}`
const FOR_A_RELAY_WITH_A_LATER_CLAIM: &str = "\
    eyJhdWQiOiJmcmVzaHdpcmUtd29ybGQvMSIsImV4cCI6MTA5OTUxMTYyNzc3NiwicmVsYXkiOnRydWUsImxhdGVyIjox\
    fQ.u7CTAyDaeCXcY4blKdt5kPo8RKYP1W5iryuy9bX9gLHcQ9_OH_wNONz8bQndmcf46tSf1o7QcXCFU9yV-jUjBQ";
/// `{"aud":"freshwire-world/2","exp":1099511627776}`
const OF_A_LATER_VERSION: &str = "\
    eyJhdWQiOiJmcmVzaHdpcmUtd29ybGQvMiIsImV4cCI6MTA5OTUxMTYyNzc3Nn0.9SZmUVgxLI3nhEI37v4kuXbhO0KX\
    loajD2ebWxkUII31LdgTeA5dmAad_8WDfcnI5nuR52q7EAP6zM_B3Pz9BQ";

#[test]
fn an_invitation_has_this_token() {
    let token = Invitation::new(Duration::MAX).name("ada").sign("secret");
    assert_eq!(token.unwrap(), format!("{HEADER}.{FOR_ADA}"));
}

#[test]
fn stored_invitations_hold_and_a_later_version_does_not() {
    let keyring = Keyring::default();
    keyring.set_secret("secret");
    let check = |token| {
        let pass = keyring.check(&format!("{HEADER}.{token}")).map_err(|refusal| refusal.kind())?;
        Ok((pass.name, pass.may_relay))
    };
    assert_eq!(check(FOR_ADA), Ok((Some("ada".into()), false)));
    assert_eq!(check(FOR_A_RELAY_WITH_A_LATER_CLAIM), Ok((None, true)));
    assert_eq!(check(OF_A_LATER_VERSION), Err(RefusalKind::BadToken));
}

/// Hubs on a backbone compare a hash that covers these bytes, so the defaults are part of the format too.
#[test]
fn a_map_with_every_field_and_every_default_gives_these_bytes() {
    let file = r#"
        version = 1
        reach = 3
        room = [
            { name = "a", min = [0, 0, 0], max = [2, 2, 2], spawns = [[0.5, 1, 1]] },
            { name = "b", min = [2, 0, 0], max = [4, 2, 2] },
            { name = "c", min = [4, 0, 0], max = [8, 2, 2] },
        ]
        door = [{ between = ["a", "b"] }, { between = ["b", "c"], at = [4, 0, 0.5] }]
    "#;
    let floats = |numbers: &[f32]| numbers.iter().flat_map(|it| it.to_le_bytes()).collect();
    let expected = [
        bytes("03 03 0161"),
        floats(&[0.0, 0.0, 0.0, 2.0, 2.0, 2.0]),
        bytes("01"),
        floats(&[0.5, 1.0, 1.0]),
        bytes("0162"),
        floats(&[2.0, 0.0, 0.0, 4.0, 2.0, 2.0]),
        bytes("01"),
        floats(&[3.0, 1.0, 1.0]),
        bytes("0163"),
        floats(&[4.0, 0.0, 0.0, 8.0, 2.0, 2.0]),
        bytes("01"),
        floats(&[6.0, 1.0, 1.0]),
        bytes("02 00 01"),
        floats(&[2.0, 1.0, 1.0]),
        bytes("01 02"),
        floats(&[4.0, 0.0, 0.5]),
    ];
    assert_eq!(wire::encode(file.parse::<Map>().unwrap().plan()), expected.concat());
}

#[test]
fn kinds_of_refusal_have_these_numbers() {
    use RefusalKind::*;
    let kinds = [
        BadToken, BadName, BadPlace, NameTaken, Replaced, NotOwner, NotFound, OverQuota, Denied,
        Isolated,
    ];
    let numbers = kinds.map(|kind| wire::encode(&kind.because(""))[0]);
    assert_eq!(numbers, [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]);
}
