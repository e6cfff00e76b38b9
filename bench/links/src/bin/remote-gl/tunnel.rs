//! Carries a painter's messages over TCP, so that the baseline has the very same commands, encoding
//! and frames in flight. Each end reaches its program through shared memory.

use std::io::{BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::thread;

use anyhow::{Context, Result, bail};
use freshwire::{Channel, Listener, Message, Path};
use socket2::{Domain, Socket, Type};

pub(crate) const FLAG: &str = "--tunnel";
/// A picture's only key.
const KEY: u64 = 0;
/// Marks a message's length as that of a value, and not of an event.
const IS_STATE: u32 = 1 << 31;

/// `entrance|exit NAME ADDRESS CONTROL`. It prints a line once it listens.
pub(crate) fn run(words: &[String]) -> Result<()> {
    let [end, name, address, control] = words else { bail!("the tunnel takes four arguments") };
    let address = address.parse::<SocketAddr>()?.into();
    let socket = || {
        let socket = Socket::new(Domain::IPV4, Type::STREAM, None)?;
        let advice =
            || format!("this kernel does not offer {control}; try `modprobe tcp_{control}`");
        socket.set_tcp_congestion(control.as_bytes()).with_context(advice)?;
        anyhow::Ok(socket)
    };
    if end == "entrance" {
        let listener = Listener::builder(name).service_type("freshwire-gl/1").bind()?;
        println!("listening");
        loop {
            let (channel, socket) = (listener.accept()?, socket()?);
            socket.connect(&address)?;
            join(channel, socket.into())?;
        }
    }
    let listener = socket()?;
    listener.bind(&address)?;
    listener.listen(16)?;
    println!("listening");
    for stream in TcpListener::from(listener).incoming() {
        join(Channel::builder(name).path(Some(Path::Local)).connect()?, stream?)?;
    }
    Ok(())
}

fn join(channel: Channel, mut stream: TcpStream) -> Result<()> {
    stream.set_nodelay(true)?;
    let (mut sender, mut receiver) = channel.split();
    let mut input = BufReader::with_capacity(1 << 16, stream.try_clone()?);
    thread::spawn(move || -> Result<()> {
        loop {
            let (mut batch, mut bytes) = (Vec::new(), Vec::new());
            receiver.recv_batch(&mut batch, 64)?;
            for message in &batch {
                let (kind, data) = match message {
                    Message::Event(event) => (0, event.data()),
                    Message::State(state) => (IS_STATE, state.data()),
                    _ => continue,
                };
                bytes.extend((kind | data.len() as u32).to_le_bytes());
                bytes.extend(data);
            }
            stream.write_all(&bytes)?;
        }
    });
    thread::spawn(move || -> Result<()> {
        loop {
            let mut header = [0; 4];
            input.read_exact(&mut header)?;
            let header = u32::from_le_bytes(header);
            let mut data = vec![0; (header & !IS_STATE) as usize];
            input.read_exact(&mut data)?;
            if header & IS_STATE == 0 { sender.send(&data)? } else { sender.set(KEY, &data)? }
        }
    });
    Ok(())
}
