//! Which tickets let whom in.

use std::time::Duration;

use freshwire::{ConnectError, Path, Ticket};
use freshwire_world::{Error, Inspector, Invitation, Member, RefusalKind, Relay, Running};

use crate::support::{PATIENCE, hub, relay};

const HOUR: Duration = Duration::from_secs(3600);

fn join(ticket: &Ticket, name: &str) -> Result<Member, Error> {
    Member::builder(ticket, name).path(Path::Network).timeout(PATIENCE).join()
}

fn run_relay(ticket: &Ticket) -> Result<Relay, Error> {
    Relay::builder(ticket).path(Path::Network).timeout(PATIENCE).bind()
}

/// The ticket of `place`, with the token of `invitation`.
fn at(place: &Running, invitation: &Ticket) -> Ticket {
    place.ticket().with_token(invitation.token().unwrap()).unwrap()
}

#[track_caller]
fn assert_bad_token<T>(outcome: Result<T, Error>, cause: &str) {
    let Err(Error::Refused(refusal)) = outcome else { panic!("{:?}", outcome.err()) };
    assert_eq!(refusal.kind(), RefusalKind::BadToken);
    assert!(refusal.to_string().contains(cause), "{refusal}");
}

#[track_caller]
fn assert_unknown<T>(outcome: Result<T, Error>) {
    let error = outcome.err();
    assert!(
        matches!(&error, Some(Error::Connect(error)) if matches!(**error, ConnectError::WrongToken)),
        "{error:?}"
    );
}

#[test]
fn the_hubs_invitations_hold_at_every_relay_and_a_relays_only_from_there_down() {
    let hub = hub();
    let site = relay(&hub);
    let annex = relay(&site);
    let [from_hub, from_site] =
        [&hub, &site].map(|issuer| Invitation::new(HOUR).issue(issuer.ticket()).unwrap());
    for (place, name) in [(&hub, "ada"), (&site, "bob"), (&annex, "cy")] {
        join(&at(place, &from_hub), name).unwrap();
    }
    join(&at(&annex, &from_site), "di").unwrap();
    assert_unknown(join(&at(&hub, &from_site), "ed"));
}

#[test]
fn an_expired_invitation_is_refused_as_such() {
    let hub = hub();
    let expired = Invitation::new(Duration::ZERO).relay(true).issue(hub.ticket()).unwrap();
    assert_bad_token(join(&expired, "ada"), "expired");
    assert_bad_token(join(&at(&relay(&hub), &expired), "ada"), "expired");
    assert_bad_token(run_relay(&expired), "expired");
}

#[test]
fn a_forged_invitation_does_not_even_connect() {
    let (hub, other_hub) = (hub(), hub());
    let token = |invitation: Invitation, issuer: &Running| {
        invitation.issue(issuer.ticket()).unwrap().token().unwrap().to_owned()
    };
    let (genuine, foreign) =
        (token(Invitation::new(HOUR), &hub), token(Invitation::new(HOUR).relay(true), &other_hub));
    let (claims, signature) = (foreign.split('.').nth(1).unwrap(), genuine.rsplit('.').next());
    let altered = [genuine.split('.').next().unwrap(), claims, signature.unwrap()].join(".");
    let unsigned = format!("eyJhbGciOiJub25lIn0.{claims}."); // {"alg":"none"}
    for token in [&foreign, &altered, &unsigned, "guess"] {
        assert_unknown(join(&hub.ticket().with_token(token).unwrap(), "ada"));
    }
}

#[test]
fn an_invitation_for_a_name_admits_that_name_alone_and_takes_it_over() {
    let hub = hub();
    let site = relay(&hub);
    let for_ada = Invitation::new(HOUR).name("ada").issue(hub.ticket()).unwrap();
    for place in [&hub, &site] {
        assert_bad_token(join(&at(place, &for_ada), "bob"), "for \"ada\"");
    }
    let squatter = join(hub.ticket(), "ada").unwrap();
    let _ada = join(&at(&site, &for_ada), "ada").unwrap();
    let ended = loop {
        match squatter.recv_timeout(PATIENCE) {
            Ok(update) => assert!(update.is_some()),
            Err(error) => break error,
        }
    };
    assert!(matches!(ended, Error::Refused(why) if why.kind() == RefusalKind::Replaced));
}

#[test]
fn an_invitation_for_members_can_neither_run_a_relay_nor_invite() {
    let hub = hub();
    let for_members = Invitation::new(HOUR).issue(hub.ticket()).unwrap();
    assert_bad_token(run_relay(&for_members), "only members");
    assert_bad_token(Invitation::new(HOUR).issue(&for_members).map_err(Error::from), "invite");
    assert!(Invitation::new(HOUR).name("ada").relay(true).issue(hub.ticket()).is_err());
    run_relay(&Invitation::new(HOUR).relay(true).issue(hub.ticket()).unwrap()).unwrap();
}

#[test]
fn an_invitation_is_refused_plainly_on_the_local_path() {
    let hub = hub();
    let ticket = Invitation::new(HOUR).issue(hub.ticket()).unwrap();
    let joined = Member::builder(ticket, "ada").path(freshwire::Path::Local).join();
    assert_bad_token(joined, "only on the network path");
}

#[test]
fn only_the_servers_own_ticket_inspects_it() {
    let hub = hub();
    let _member = join(hub.ticket(), "the inspected").unwrap();
    let connect = |ticket: &Ticket| {
        Inspector::builder(ticket).path(Path::Network).timeout(PATIENCE).connect()
    };
    let mut inspector = connect(hub.ticket()).unwrap();
    for _ in 0..2 {
        let (stats, links) = inspector.look(PATIENCE).unwrap();
        assert_eq!((stats.members, links.to_string().contains("inspected")), (1, true));
    }
    let invited = Invitation::new(HOUR).relay(true).issue(hub.ticket()).unwrap();
    assert_bad_token(connect(&invited).unwrap().look(PATIENCE), "cannot inspect");
    hub.stop().unwrap();
    assert!(inspector.look(PATIENCE).is_err());
}
