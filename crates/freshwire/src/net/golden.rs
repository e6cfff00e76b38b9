//! The numbers that the carrier adds to the wire format.

use super::closing::Code::*;

#[test]
fn close_codes_have_these_numbers() {
    let codes = [Done, Aborted, Lagged, WrongToken, WrongName, WrongType, Busy, BadHello];
    assert_eq!(codes.map(|code| code as u8), [0, 1, 2, 16, 17, 18, 19, 20]);
}

#[test]
fn tls_names_the_protocol_so() {
    assert_eq!(super::tls::ALPN, b"freshwire");
}
