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
    let mut x = 0;
    while let Ok(message) = arm.recv() {
        match message {
            Message::State(pose) => {
                x = pose.data()[0];
                println!("at {x}, as of {:?} ago, skipping {}", pose.age(), pose.replaced());
            }
            Message::Event(event) if event.data() == b"grip" => {
                assert_eq!(x, 100, "an event pins the state before it");
                println!("gripping at {x}");
            }
            Message::Event(_) => println!("stopping"),
            Message::Command(command) => command.reply("homed")?,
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
    operator.send("grip")?; // the arm sees this with the pose at exactly 100
    safety.send("stop")?; // overtakes whatever waits on lane 0

    let reply = operator.command("home", Duration::from_secs(5))?.wait()?;
    println!("{}", reply.data().escape_ascii());
    Ok(operator.close(Duration::from_secs(5))?)
}
