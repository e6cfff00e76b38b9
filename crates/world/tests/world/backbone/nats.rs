//! Real NATS servers on loopback, and a proxy that mistreats the way to one.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;
use std::{fs, thread};

use rand::{Rng, SeedableRng};

pub(crate) struct Nats {
    process: Child,
    pub(crate) address: String,
}

impl Nats {
    pub(crate) fn start(configuration: &str) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, format!("listen: \"127.0.0.1:-1\"\n{configuration}")).unwrap();
        // Debian puts it where only root's PATH looks.
        let path = format!("{}:/usr/sbin", std::env::var("PATH").unwrap());
        let mut command = Command::new("nats-server");
        let process =
            command.env("PATH", path).arg("-c").arg(file.path()).stderr(Stdio::piped()).spawn();
        let mut process = process.expect("install nats-server, as scripts/test does");
        let mut log = BufReader::new(process.stderr.take().unwrap()).lines().map_while(Result::ok);
        let address =
            log.find_map(|line| Some(line.split_once("client connections on ")?.1.to_owned()));
        thread::spawn(move || log.count());
        Self { process, address: address.expect("nats-server did not start") }
    }
}

impl Drop for Nats {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// What a [`Proxy`] does to the messages that go to its client.
#[derive(Default)]
pub(crate) struct Treatment {
    pub(crate) loss_percent: AtomicU64,
    pub(crate) micros_per_kilobyte: AtomicU64,
    pub(crate) is_cut: AtomicBool,
}

pub(crate) struct Proxy {
    pub(crate) address: String,
    pub(crate) treatment: Arc<Treatment>,
}

impl Proxy {
    pub(crate) fn before(nats: &Nats) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy =
            Self { address: listener.local_addr().unwrap().to_string(), treatment: Arc::default() };
        let (target, treatment) = (nats.address.clone(), proxy.treatment.clone());
        thread::spawn(move || {
            for client in
                listener.incoming().flatten().filter(|_| !treatment.is_cut.load(Ordering::Relaxed))
            {
                let Ok(server) = TcpStream::connect(&target) else { return };
                let [from_client, to_server] =
                    [&client, &server].map(|end| end.try_clone().unwrap());
                client.set_nodelay(true).and(server.set_nodelay(true)).unwrap();
                thread::spawn(move || io::copy(&mut &from_client, &mut &to_server));
                let treatment = treatment.clone();
                thread::spawn(move || {
                    let _ = mistreat(&server, &client, &treatment);
                    [client, server].map(|end| end.shutdown(Shutdown::Both))
                });
            }
        });
        proxy
    }
}

fn mistreat(server: &TcpStream, mut client: &TcpStream, treatment: &Treatment) -> io::Result<()> {
    let (mut server, mut random) = (BufReader::new(server), rand_pcg::Pcg64::seed_from_u64(1));
    loop {
        let mut line = String::new();
        if server.read_line(&mut line)? == 0 || treatment.is_cut.load(Ordering::Relaxed) {
            return Ok(());
        }
        let mut whole = line.clone().into_bytes();
        if line.starts_with("MSG ") {
            let bytes: u64 = line.split_whitespace().last().unwrap().parse().unwrap();
            (&mut server).take(bytes + 2).read_to_end(&mut whole)?;
            let micros = treatment.micros_per_kilobyte.load(Ordering::Relaxed) * bytes / 1000;
            thread::sleep(Duration::from_micros(micros));
            if random.random_range(0..100) < treatment.loss_percent.load(Ordering::Relaxed) {
                continue;
            }
        }
        client.write_all(&whole)?;
    }
}
