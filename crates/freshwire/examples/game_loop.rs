//! A game that polls once a frame and drives the network itself, with no thread of ours.

use std::time::Duration;
use std::{error::Error, thread};

use freshwire::{Channel, Driver, Listener, Message, Options, Path, Ticket};

type Result = std::result::Result<(), Box<dyn Error + Send + Sync>>;

const FRAME: Duration = Duration::from_micros(16_667);

fn main() -> Result {
    let listener = Listener::builder("example-game").network("127.0.0.1:0").bind()?;
    let ticket = listener.ticket().clone();
    let server = thread::spawn(move || serve(&listener));
    play(&ticket)?;
    server.join().expect("the server panicked")
}

fn play(ticket: &Ticket) -> Result {
    let driver = Driver::new()?;
    let options = Options::new().driver(&driver);
    let mut server = Channel::builder(ticket).path(Path::Network).options(options).connect()?;
    let mut monsters = [0; 100];

    loop {
        while let Some(message) = server.try_recv()? {
            match message {
                Message::State(monster) => {
                    let id = monster.key().as_integer().ok_or("monsters are numbered")?;
                    monsters[id as usize] = monster.data()[0];
                }
                Message::Event(_) => {
                    assert_eq!(monsters, [200; 100], "an event pins the state before it");
                    println!("game over, with every monster at 200");
                    return Ok(server.close(Duration::from_secs(5))?);
                }
                _ => {}
            }
        }
        server.set("player", b"here")?;
        driver.run_for(FRAME); // in place of sleeping until the next frame
    }
}

fn serve(listener: &Listener) -> Result {
    let mut player = listener.accept()?;
    for step in 0..=200 {
        for id in 0..100 {
            player.set(id, &[step])?;
        }
        thread::sleep(Duration::from_millis(2));
    }
    player.send(b"game over")?;
    while player.recv().is_ok() {}
    Ok(())
}
