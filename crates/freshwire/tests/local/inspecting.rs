//! What snapshots show of this process and of others.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};
use std::time::{Duration, Instant};
use std::{fs, thread};

use freshwire::inspect::{self, Flow, Role, Row, Snapshot};
use freshwire::stream::Config;
use freshwire::{Channel, Driver, Listener, Message, Options, Outgoing, Path, Publisher};
use rustix::process::{Uid, geteuid};
use rustix::thread::set_thread_uid;

use crate::stage::{NAME, PATIENCE, Peer, accept, dial, folder, listen, next, next_event, stage};

const PATHS: [Path; 2] = [Path::Local, Path::Network];
/// Far beyond what a busy machine adds.
const OLD: Duration = Duration::from_secs(3600);

fn pair(path: Path, options: Options) -> (Listener, Channel, Channel) {
    let builder = Listener::builder(NAME).network("127.0.0.1:0").options(options.clone());
    let listener = builder.bind().unwrap();
    let client = Channel::builder(listener.ticket()).path(path).options(options).timeout(PATIENCE);
    let (client, server) = (client.connect().unwrap(), accept(&listener));
    (listener, client, server)
}

/// What `work` did. It is repeated if the machine was too busy to do it within one watch.
fn rows_of(mut work: impl FnMut()) -> Vec<Row> {
    loop {
        let (started, earlier) = (Instant::now(), Snapshot::of_process());
        work();
        let rows = Snapshot::of_process().since(&earlier);
        if started.elapsed() < Snapshot::WATCH_TIME {
            return rows;
        }
    }
}

/// The host's rows, once `is_wanted` holds of the snapshot.
fn host_once(is_wanted: impl Fn(&Snapshot) -> bool) -> Vec<Row> {
    let started = Instant::now();
    loop {
        let snapshot = Snapshot::of_host().unwrap();
        if is_wanted(&snapshot) {
            return snapshot.since(&snapshot);
        }
        assert!(started.elapsed() < PATIENCE, "{snapshot}");
    }
}

fn host_rows() -> Vec<Row> {
    host_once(|snapshot| snapshot.silent().is_empty())
}

#[track_caller]
fn the(role: Role, rows: &[Row]) -> &Row {
    let [row] = rows.iter().filter(|row| row.role == role).collect::<Vec<_>>()[..] else {
        panic!("not one {role} in {rows:#?}");
    };
    row
}

#[track_caller]
fn assert_near(figure: f64, wanted: f64) {
    assert!((figure / wanted - 1.0).abs() < 0.07, "{figure} is not {wanted}");
}

fn replaced_per_message(flow: Option<Flow>) -> f64 {
    flow.unwrap().replaced_per_second.unwrap() / flow.unwrap().messages_per_second
}

/// The names of this process's sockets for inspection.
fn doors() -> Vec<String> {
    let (table, own) = (fs::read("/proc/net/unix").unwrap(), format!("/{}/", std::process::id()));
    let door = |line: &str| Some(line.split_once(" @freshwire/")?.1.to_owned());
    let doors = String::from_utf8_lossy(&table).lines().filter_map(door).collect::<Vec<_>>();
    doors.into_iter().filter(|name| name.contains(&own)).collect()
}

#[test]
fn messages_of_every_shape_count_alike_and_without_their_keys() {
    let lead = || {
        let (_listener, mut client, mut server) = pair(Path::Local, Options::new());
        let (small, large) = ([0; 10], [0; 1000]);
        let rows = rows_of(|| {
            client.set(7, &small).unwrap();
            client.set("named", &small).unwrap();
            client.send(&small).unwrap();
            client.send(&large).unwrap();
            client.set("lasting", Outgoing::new(&small).lifetime(OLD)).unwrap();
            client.send(&small).unwrap();
            (0..6).for_each(|_| drop(server.try_recv().unwrap().unwrap()));
        });
        let received = the(Role::Accepted, &rows).received.unwrap();
        let bytes = 6.0 * received.bytes_per_second.unwrap() / received.messages_per_second;
        assert_eq!(bytes.round(), 1050.0);
    };
    stage(lead, |_| ());
}

#[test]
fn a_channel_shows_its_rates_ages_and_replaced_values_and_no_secret() {
    let lead = || {
        for path in PATHS {
            let (listener, mut client, mut server) = pair(path, Options::new());
            inspect::name_peer(&server, "Ada L.");
            let rows = rows_of(|| {
                (0..10).for_each(|_| client.set("secret-key", b"secret-value").unwrap());
                for age in [OLD, OLD, OLD, 10 * OLD] {
                    client.send(Outgoing::new(b"secret-event").age(age)).unwrap();
                }
                client.flush(PATIENCE).unwrap();
                let is_event = |message: &Message| matches!(message, Message::Event(_));
                let messages = std::iter::repeat_with(|| next(&mut server).unwrap());
                messages.filter(is_event).nth(3);
            });
            let (sender, reader) = (the(Role::Connected, &rows), the(Role::Accepted, &rows));
            assert_eq!((reader.name.as_deref(), reader.path), (Some(NAME), Some(path)));
            assert_eq!((reader.peer.as_deref(), sender.peer.as_deref()), (Some("Ada L."), None));
            assert_eq!(the(Role::Listener, &rows).peers, Some(1));
            assert_near(reader.age_p50.unwrap().as_secs_f64(), OLD.as_secs_f64());
            assert_near(reader.age_p99.unwrap().as_secs_f64(), 10.0 * OLD.as_secs_f64());
            assert_near(replaced_per_message(reader.received), 9.0 / 5.0);
            assert!(sender.sent.unwrap().messages_per_second > 0.0);
            assert_eq!(reader.sent.unwrap().messages_per_second, 0.0);
            assert_eq!([sender.loss.is_some(), sender.rtt.is_some()], [path == Path::Network; 2]);
            if path == Path::Local {
                assert_near(replaced_per_message(sender.sent), 9.0 / 14.0);
            }

            let (text, ticket) =
                (Snapshot::of_process().to_string(), listener.ticket().to_string());
            let token = ticket.split_once("token=").unwrap().1.split('&').next().unwrap();
            assert!(!text.contains("secret") && !text.contains(token), "{text}");
        }
    };
    stage(lead, |_| ());
}

#[test]
fn a_queue_that_nobody_reads_fills() {
    let lead = || {
        for path in PATHS {
            let (_listener, mut client, _server) = pair(path, Options::new().max_events(8));
            (0..2).for_each(|_| client.send("event").unwrap());
            client.flush(PATIENCE).unwrap();
            let rows = rows_of(|| ());
            let sender = the(Role::Connected, &rows);
            assert_eq!((sender.waiting, sender.queue_fill), (Some(2), Some(0.25)), "{path}");
        }
    };
    stage(lead, |_| ());
}

#[test]
fn a_publisher_and_its_stream_show_their_readers_and_gaps() {
    let lead = || {
        let publisher = Publisher::bind(NAME).unwrap();
        let mut camera = publisher.open_stream(&Config::new("camera", 1000).depth(2)).unwrap();
        let mut viewer = dial().redial(true).connect().unwrap();
        let mut frames = loop {
            if let Message::Stream(frames) = next(&mut viewer).unwrap() {
                break frames;
            }
        };
        host_once(|host| host.since(host).iter().filter(|row| row.peers == Some(1)).count() == 2);
        let mut times = 0..;
        let rows = rows_of(|| {
            publisher.set("head", b"pose").unwrap();
            for time in times.by_ref().take(5) {
                let buffer = camera.buffer().unwrap();
                camera.publish(buffer, time).unwrap();
            }
            frames.newest().unwrap();
        });
        let (writer, reader) = (the(Role::Writer, &rows), the(Role::Reader, &rows));
        for end in [writer, reader] {
            assert_eq!((end.name.as_deref(), end.stream.as_deref()), (Some(NAME), Some("camera")));
        }
        let (sent, received) = (writer.sent.unwrap(), reader.received.unwrap());
        assert_near(writer.gaps_per_second.unwrap() / sent.messages_per_second, 3.0 / 5.0);
        assert_near(reader.gaps_per_second.unwrap() / received.messages_per_second, 4.0);
        assert_near(received.bytes_per_second.unwrap() / received.messages_per_second, 1000.0);
        assert!(reader.age_p50.is_some());
        assert!(the(Role::Publisher, &rows).sent.unwrap().messages_per_second > 0.0);
        assert!(rows.iter().all(|row| row.role != Role::Listener));
    };
    stage(lead, |_| ());
}

#[test]
fn another_process_is_seen_whole_then_silent_while_stopped_and_not_at_all_once_killed() {
    // More than one answer holds.
    const CHANNELS: usize = 70;
    let connected = |rows: &[Row]| rows.iter().filter(|row| row.role == Role::Connected).count();
    let lead = || {
        let (listener, peer) = (listen(), Peer::start("connect"));
        let mut channels: Vec<_> = (0..CHANNELS).map(|_| accept(&listener)).collect();
        channels.iter_mut().for_each(|channel| assert_eq!(next_event(channel), b"hello"));
        let rows = host_rows();
        assert_eq!((connected(&rows), rows.len()), (CHANNELS, 2 * CHANNELS + 1));
        let pid = rows.iter().find(|row| row.role == Role::Connected).unwrap().pid;

        peer.stop();
        assert_eq!(host_once(|host| host.silent() == [pid]).len(), CHANNELS + 1);
        peer.resume();
        assert_eq!(connected(&host_rows()), CHANNELS);
        drop(peer);
        assert_eq!(connected(&host_rows()), 0);

        assert!(!doors().is_empty());
        drop((listener, channels));
        assert_eq!(host_rows(), []);
        assert_eq!(doors(), [""; 0]);
    };
    stage(lead, |_| {
        let mut channels: Vec<_> = (0..CHANNELS).map(|_| dial().connect().unwrap()).collect();
        channels.iter_mut().for_each(|channel| channel.send("hello").unwrap());
        loop {
            thread::park();
        }
    });
}

#[test]
fn a_program_with_no_thread_of_ours_answers_as_it_turns_its_driver() {
    let lead = || {
        let driver = Driver::new().unwrap();
        let _listener = Listener::builder(NAME).options(Options::new().driver(&driver)).bind();
        let watcher = thread::spawn(host_rows);
        while !watcher.is_finished() {
            driver.run_for(Duration::from_millis(1));
        }
        assert_eq!(the(Role::Listener, &watcher.join().unwrap()).name.as_deref(), Some(NAME));
    };
    stage(lead, |_| ());
}

#[test]
fn only_the_same_folder_is_seen_however_it_is_spelled() {
    let lead = || {
        let _listener = listen();
        let link = folder().with_file_name("link");
        std::os::unix::fs::symlink(folder(), &link).unwrap();
        for (path, part) in [(link.join(""), "same"), (folder().join("other"), "other")] {
            let variable = format!("FRESHWIRE_DIR={}", path.display());
            Peer::start_under(&["env", &variable], part).finish();
        }
    };
    stage(lead, |part| assert_eq!(host_rows().len(), usize::from(part == "same")));
}

#[test]
fn a_stray_socket_whose_name_cannot_be_dialled_ends_no_survey() {
    let lead = || {
        let _listener = listen();
        let door = doors().remove(0);
        let (stem, _nonce) = door.rsplit_once('/').unwrap();
        // Read as text, each of these bytes becomes three, which no socket's address has room for.
        let mut name = format!("freshwire/{stem}/").into_bytes();
        name.resize(100, 0xff);
        let address = SocketAddr::from_abstract_name(name).unwrap();
        let _stray = UnixListener::bind_addr(&address).unwrap();
        assert_eq!(the(Role::Listener, &host_rows()).name.as_deref(), Some(NAME));
    };
    stage(lead, |_| ());
}

#[test]
fn another_user_who_knocks_is_told_nothing() {
    use rustix::net::{self, AddressFamily, RecvFlags, SendFlags, SocketAddrUnix, SocketType};
    if !geteuid().is_root() {
        return eprintln!("skipped: only root can act as another user");
    }
    let bytes_told = |door: &str| {
        let socket = net::socket(AddressFamily::UNIX, SocketType::SEQPACKET, None).unwrap();
        let address = SocketAddrUnix::new_abstract_name(format!("freshwire/{door}").as_bytes());
        net::connect(&socket, &address.unwrap()).unwrap();
        let _ = net::send(&socket, b"snapshot after=0", SendFlags::NOSIGNAL);
        net::recv(&socket, &mut [0; 1024], RecvFlags::empty()).map_or(0, |(bytes, _)| bytes)
    };
    let lead = || {
        let _listener = listen();
        let door = doors().remove(0);
        assert!(bytes_told(&door) > 0);
        Peer::start(&door).finish();
    };
    stage(lead, |door| {
        set_thread_uid(Uid::from_raw(65534)).unwrap();
        assert_eq!(bytes_told(door), 0);
    });
}
