//! An operator moves an arm: state for the pose, an event for the grip, a command for homing.

use std::time::Duration;
use std::{error::Error, thread};

use freshwire::{Channel, Listener, Message, Priority, Ticket};

type Result = std::result::Result<(), Box<dyn Error + Send + Sync>>;

fn main() -> Result {
    let listener = Listener::builder("example-arm").network("127.0.0.1:0").bind()?;
    let ticket = listener.ticket().clone();
    let operator = thread::spawn(move || operate(&ticket));

    let mut arm = listener.accept()?;
    while let Ok(message) = arm.recv() {
        match message {
            Message::State(pose) => println!("at {:?}, {:?} ago", pose.data(), pose.age()),
            Message::Event(event) => println!("{}", event.data().escape_ascii()),
            Message::Command(command) => command.reply(b"homed")?,
            _ => {}
        }
    }
    operator.join().expect("the operator panicked")
}

fn operate(ticket: &Ticket) -> Result {
    let mut operator = Channel::connect(ticket)?;
    let mut safety = operator.lane(1, Priority::Urgent)?;

    for x in 0..=100 {
        operator.set("pose", &[x, 0, 0])?; // replaces a pose that still waits
    }
    operator.send(b"grip")?; // the arm sees this with the pose at exactly 100
    safety.send(b"stop")?; // overtakes whatever waits on lane 0

    let reply = operator.command(b"home", Duration::from_secs(1))?.wait()?;
    println!("{}", reply.data().escape_ascii());
    Ok(operator.close(Duration::from_secs(1))?)
}
