//! What users have on disk: an identity file and its ticket, as the first release wrote them.

use std::fs;
use std::net::UdpSocket;

use freshwire::{BindError, Listener, Ticket, TicketError};

use crate::support::*;

const IDENTITY: &str = "freshwire-identity 1\n\
                        key BwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwcHBwc\n\
                        token secret\n\
                        port 7000\n\
                        check mnS5EOaN\n";
/// The pin was worked out from the key with OpenSSL.
const FIELDS: &str = "pin=Mkvi3qi8REYbAjPlH6SJAu1rHMZx53Oa8lUeC_5o9U4&token=secret";

/// On a free port, in place of the file's.
fn listen_as(identity: &str) -> Result<Listener, BindError> {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("identity");
    fs::write(&file, identity).unwrap();
    let address = UdpSocket::bind("127.0.2.77:0").unwrap().local_addr().unwrap();
    Listener::builder(unique_name()).network(address).identity_file(file).bind()
}

#[test]
fn a_stored_identity_admits_its_stored_ticket_whatever_fields_were_added() {
    for (line, field) in [("", ""), ("later 1 2\n", "&v=1&later=1")] {
        let listener = listen_as(&format!("{IDENTITY}{line}")).unwrap();
        let (address, name) = (address(&listener), listener.ticket().name());
        let text = format!("freshwire://{address}/{name}?{FIELDS}");
        assert_eq!(listener.ticket().to_string(), text);
        assert_talks(&mut connect(&listener, &format!("{text}{field}").parse().unwrap()));
    }
}

#[test]
fn later_versions_are_refused_as_such() {
    let error = listen_as(&IDENTITY.replace("identity 1", "identity 2")).unwrap_err();
    assert!(error.to_string().contains("version"), "{error}");
    let ticket = "freshwire://h:1/arm?pin=of-another-form&v=2".parse::<Ticket>();
    assert_eq!(ticket, Err(TicketError::Version));
}

#[test]
fn a_ticket_for_a_proxy_has_this_text() {
    let direct: Ticket = format!("freshwire://h:1/arm?{FIELDS}&alt=other").parse().unwrap();
    let text = format!("freshwire://proxy:2/arm?{FIELDS}&path=network");
    assert_eq!(direct.via("proxy:2").unwrap().to_string(), text);
}
