//! The Rust peer. `test_interop.py` describes the script that every peer follows.

use std::error::Error;
use std::time::Duration;
use std::{env, io};

use freshwire::stream::{Config, Item, Reader, Writer};
use freshwire::{Channel, Command, Listener, Message, Path};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const ROUNDS: u32 = 50;
const STEPS: u32 = 10;
const FRAME_BYTES: usize = 100_000;
const PATIENCE: Duration = Duration::from_secs(60);

fn main() -> Result {
    let arguments: Vec<String> = env::args().skip(1).collect();
    if let [ticket, path] = &arguments[..] {
        let path = if path == "local" { Path::Local } else { Path::Network };
        let mut channel =
            Channel::builder(ticket.as_str()).path(path).timeout(PATIENCE).connect()?;
        converse(&mut channel)?;
        return Ok(channel.close(PATIENCE)?);
    }
    let listener = Listener::builder("interop").network("127.0.0.1:0").bind()?;
    println!("{}", listener.ticket());
    let mut channel = listener.accept()?;
    converse(&mut channel)?;
    while channel.recv().is_ok() {}
    Ok(())
}

fn converse(channel: &mut Channel) -> Result {
    println!("path {}", if channel.path() == Path::Local { "local" } else { "network" });
    let _camera = send_script(channel)?;
    let call = channel.command("ping from rust", PATIENCE)?;
    channel.flush(PATIENCE)?;
    println!("sent");
    io::stdin().read_line(&mut String::new())?;

    print_received(channel)?.reply("pong from rust")?;
    println!("reply {}", call.wait()?.data().escape_ascii());
    Ok(())
}

fn send_script(channel: &mut Channel) -> Result<Writer> {
    for round in 0..ROUNDS {
        for step in 0..STEPS {
            channel.set("x", &format!("{round}.{step}"))?;
        }
        channel.set(7, &round.to_string())?;
        channel.send(&round.to_string())?;
    }
    channel.set("x", "last")?;
    channel.remove(7)?;

    let mut camera = channel.open_stream(&Config::new("camera", FRAME_BYTES))?;
    let mut buffer = camera.buffer()?;
    buffer.iter_mut().enumerate().for_each(|(index, byte)| *byte = (index % 251) as u8);
    buffer.set_metadata(b"ramp")?;
    camera.publish(buffer, 42)?;
    Ok(camera)
}

fn print_received(channel: &mut Channel) -> Result<Command> {
    let (mut command, mut has_frame) = (None, false);
    loop {
        match channel.recv()? {
            Message::State(state) => {
                println!("state {} {}", state.key(), state.data().escape_ascii());
            }
            Message::Removed(removed) => println!("removed {}", removed.key()),
            Message::Event(event) => println!("event {}", event.data().escape_ascii()),
            Message::Command(ping) => {
                println!("command {}", ping.data().escape_ascii());
                command = Some(ping);
            }
            Message::Stream(frames) => {
                print_frame(frames)?;
                has_frame = true;
            }
            _ => {}
        }
        if let Some(command) = command.take_if(|_| has_frame) {
            return Ok(command);
        }
    }
}

fn print_frame(mut frames: Reader) -> Result {
    let Item::Frame(frame) = frames.recv()? else { return Err("the frame was lost".into()) };
    let sum: u64 = frame.pieces().flatten().map(|&byte| u64::from(byte)).sum();
    println!("frame {} {} {} {sum}", frame.time(), frame.metadata().escape_ascii(), frame.len());
    Ok(())
}
