//! Tickets. A step is a ticket's text.

use crate::Ticket;

/// Whatever is taken for a ticket is written and read back the same.
pub fn run(steps: &[Vec<u8>]) {
    for text in steps.iter().map(|step| String::from_utf8_lossy(step)) {
        let Ok(ticket) = text.parse::<Ticket>() else { continue };
        assert!(Ticket::is_meant_by(&text));
        assert_eq!(ticket.to_string().parse().as_ref(), Ok(&ticket));
        ticket.addresses().for_each(|address| _ = ticket.via(address).unwrap());
    }
}

/// A local ticket, and some with every field and form of address.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    let addresses = ["[fe80::1%eth0]:7", "robot.example", "10.0.0.1:80"].map(|it| it.parse());
    let addresses = addresses.into_iter().flatten().collect();
    let full = Ticket::new("left arm/é", addresses, Some([1; 32]), Some("a&b".into()));
    let tickets = [Ticket::local("arm"), full.via("::1").unwrap(), full];
    tickets.map(|ticket| vec![ticket.to_string().into()]).into()
}

#[test]
fn the_seeds_are_tickets() {
    for seed in seeds() {
        str::from_utf8(&seed[0]).unwrap().parse::<Ticket>().unwrap();
        run(&seed);
    }
}
