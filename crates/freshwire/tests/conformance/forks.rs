//! Real forks, with handles of every kind open.

#![allow(unsafe_code)]

use std::cell::Cell;
use std::fmt::Debug;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::UdpSocket;
use std::os::unix::net::UnixStream;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Waker};
use std::thread;

use freshwire::stream::{Config, Item, Memory, Reader, Writer};
use freshwire::{
    Channel, CloseReason, Driver, ForkGuard, Listener, Message, Options, Priority, Publisher,
    WaitSet,
};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

use crate::rig::*;

on_real_paths!(
    inherited_channels_fail_and_the_parent_goes_on,
    inherited_streams_fail_and_the_parent_goes_on,
    inherited_services_fail_and_the_parent_goes_on,
    waits_that_were_under_way_fail_in_the_child,
);
on!([local Local, network Network]: a_child_of_a_busy_process_never_hangs_and_opens_its_own);

thread_local! {
    /// Set in a child only.
    static LAST_PANIC: Cell<String> = Cell::default();
}

/// A forked process, which is killed when this is dropped.
struct Fork {
    process: Pid,
    line: BufReader<UnixStream>,
}

impl Fork {
    /// Runs `work` in a child, with a line to the parent. What it borrows stays the parent's too.
    fn start(work: impl FnOnce(&UnixStream)) -> Self {
        let (line, childs) = UnixStream::pair().unwrap();
        line.set_read_timeout(Some(PATIENCE)).unwrap();
        childs.set_read_timeout(Some(PATIENCE)).unwrap();
        // SAFETY: the child runs only the library, which is to bear this, and then exits.
        let process = unsafe { libc::fork() };
        assert!(process >= 0, "cannot fork");
        match Pid::from_raw(process) {
            Some(process) => Self { process, line: BufReader::new(line) },
            None => {
                drop(line);
                // A backtrace would be slow, and nobody would see it.
                panic::set_hook(Box::new(|panic| LAST_PANIC.set(panic.to_string())));
                let verdict = panic_of(|| work(&childs)).unwrap_or_else(|| "passed".into());
                let _ = writeln!(&childs, "{}", verdict.replace('\n', " "));
                // SAFETY: it only ends the process.
                unsafe { libc::_exit(0) }
            }
        }
    }

    #[track_caller]
    fn hear(&mut self) -> String {
        let mut line = String::new();
        self.line.read_line(&mut line).expect("the child hangs");
        line.trim_end().into()
    }
}

impl Drop for Fork {
    fn drop(&mut self) {
        let _ = kill_process(self.process, Signal::KILL);
        let _ = waitpid(Some(self.process), WaitOptions::empty());
    }
}

/// Has a child use `handles` and drop them, and gives the parent's back.
#[track_caller]
fn in_child<T>(handles: T, work: impl FnOnce(T)) -> T {
    let mut handles = Some(handles);
    assert_eq!(Fork::start(|_| work(handles.take().unwrap())).hear(), "passed");
    handles.unwrap()
}

fn panic_of(work: impl FnOnce()) -> Option<String> {
    panic::catch_unwind(AssertUnwindSafe(work)).err().map(|_| LAST_PANIC.take())
}

#[track_caller]
fn refused<T: Debug, E: ToString>(outcome: Result<T, E>) {
    let text = outcome.expect_err("an inherited handle worked").to_string();
    assert!(text.contains("belongs to the process that forked this one"), "{text}");
}

#[track_caller]
fn panics(work: impl FnOnce()) {
    refused(panic_of(work).map_or(Ok(()), Err));
}

fn open_stream(from: &Channel, to: &mut Channel, config: &Config) -> (Writer, Reader) {
    let writer = from.open_stream(config).unwrap();
    let Message::Stream(reader) = next(to) else { panic!("no stream came") };
    (writer, reader)
}

fn inherited_channels_fail_and_the_parent_goes_on(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let lane = a.lane(1, Priority::Urgent).unwrap();
    let call = a.command("home", PATIENCE).unwrap();
    let command = next_command(&mut b);
    a.send("before").unwrap();
    flush(&a);
    let guard = ForkGuard::new();

    let handles =
        in_child((a, b, lane, call, command), |(mut a, mut b, lane, mut call, command)| {
            refused(guard.check());
            refused(a.set("pose", "child"));
            refused(a.remove("pose"));
            refused(a.send("child"));
            refused(a.try_send_lossy("child"));
            refused(a.command("child", PATIENCE));
            refused(a.lane(2, Priority::Bulk));
            refused(a.open_stream(&Config::new("camera", 1)));
            refused(a.mark_synced());
            refused(a.flush(PATIENCE));
            refused(a.close(ms(0)));
            a.abort("child");
            assert_eq!(a.closed().unwrap().reason(), &CloseReason::Forked);
            assert_eq!((a.path(), a.stats().lanes.len()), (rig.path(), 0));
            refused(lane.close());
            refused(b.recv());
            refused(b.try_recv());
            refused(b.recv_timeout(PATIENCE));
            refused(call.try_wait().unwrap());
            assert!(command.is_cancelled());
            refused(command.reply("child"));
        });
    let (mut a, mut b, mut lane, call, command) = in_child(handles, drop);

    guard.check().unwrap();
    assert!(!command.is_cancelled());
    command.reply("homed").unwrap();
    assert_eq!(call.wait().unwrap().data(), b"homed");
    a.send("after").unwrap();
    assert_eq!(take(&mut b, 2), ["event before", "event after"]);
    lane.send("stop").unwrap();
    assert_eq!(take(&mut b, 1), ["1: event stop"]);
}

fn inherited_streams_fail_and_the_parent_goes_on(rig: &Rig) {
    let memory = Memory::new(1 << 26);
    let (a, mut b) = rig.pair_with(Options::new().stream_memory(&memory));
    let config = Config::new("camera", 4).optional_depth(2);
    let (mut writer, mut reader) = open_stream(&a, &mut b, &config);
    writer.send(b"held", 0).unwrap();
    let frame = reader.newest_timeout(PATIENCE).unwrap().unwrap();
    writer.send(b"next", 1).unwrap();
    writer.flush(PATIENCE).unwrap();
    let mut buffer = writer.buffer().unwrap();
    buffer.copy_from(b"lent").unwrap();

    let handles = (writer, reader, frame, buffer);
    let handles = in_child(handles, |(mut writer, mut reader, frame, mut buffer)| {
        buffer.fill(b'x');
        let refusal = writer.publish(buffer, 2).unwrap_err();
        refused(Err::<(), _>(&refusal));
        refused(writer.buffer());
        refused(writer.send(b"kid", 3));
        refused(writer.flush(PATIENCE));
        assert_eq!((writer.retract(), writer.give_back_optional(), memory.reclaim()), (0, 0, 0));
        writer.finish();
        refused(reader.recv());
        refused(reader.try_newest());
        reader.skip_to(100);
        panics(|| drop(frame.data()));

        let listener = Listener::builder(unique_name());
        refused(listener.options(Options::new().stream_memory(&memory)).bind());
        let (own, _peer) = Rig::new(Setup::Local).pair();
        refused(own.open_stream(&config.clone().forwarding(&reader)));
        refused(own.open_stream(&config).unwrap().publish(refusal.into_buffer(), 0));
    });
    let (mut writer, mut reader, frame, buffer) = in_child(handles, drop);

    assert_eq!((&*frame.data(), reader.stats().held), (&b"held"[..], 1));
    drop(frame);
    writer.publish(buffer, 2).unwrap();
    for expected in [b"next", b"lent"] {
        let item = reader.recv_timeout(PATIENCE).unwrap().unwrap();
        assert!(matches!(&item, Item::Frame(frame) if *frame.data() == *expected), "{item:?}");
    }
}

fn inherited_services_fail_and_the_parent_goes_on(rig: &Rig) {
    let set = WaitSet::new();
    let mut listener = rig.listener(&unique_name()).bind().unwrap();
    set.insert(7, &mut listener);
    set.descriptor().unwrap();
    assert!(listener.try_accept().unwrap().is_none());
    let publisher = rig.publisher(Options::new());
    let mut subscriber = rig.subscribe(&publisher);
    assert_eq!(take(&mut subscriber, 1), ["synced"]);
    let driver = Driver::new().unwrap();

    let handles = in_child((set, listener, publisher), |(set, mut listener, publisher)| {
        panics(|| drop(set.wait()));
        panics(|| set.insert(8, &mut listener));
        refused(set.descriptor());
        let own_set = WaitSet::new();
        own_set.insert(9, &mut listener);
        assert_eq!(own_set.wait(), [9]);
        refused(listener.accept());
        refused(listener.try_accept());
        refused(Publisher::new(listener).set("pose", "child"));

        refused(publisher.clone().send("child"));
        refused(publisher.lane(1, Priority::Bulk));
        refused(publisher.open_stream(&Config::new("camera", 1)));
        refused(publisher.recv());
        refused(publisher.flush(PATIENCE));
        refused(publisher.close(PATIENCE));
        publisher.abort("child");
        assert_eq!(publisher.subscribers(), []);

        driver.poll();
        refused(Channel::builder("any").options(Options::new().driver(&driver)).connect());
        freshwire::shutdown();
    });
    let (set, listener, publisher) = in_child(handles, drop);

    let _client = rig.dialer(listener.ticket()).connect().unwrap();
    assert_eq!(set.wait_timeout(PATIENCE), [7]);
    accept(&listener);
    publisher.send("after").unwrap();
    assert_eq!(take(&mut subscriber, 1), ["event after"]);
    assert_eq!(take(&mut rig.subscribe(&publisher), 1), ["synced"]);
}

fn waits_that_were_under_way_fail_in_the_child(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_events(2));
    let sent = fill(&mut a);
    let (sender, receiver) = a.halves();
    let (mut send, mut recv) = (pin!(sender.send_async("late")), pin!(receiver.recv_async()));
    let context = &mut Context::from_waker(Waker::noop());
    assert!(send.as_mut().poll(context).is_pending() && recv.as_mut().poll(context).is_pending());

    in_child((), |()| match (send.as_mut().poll(context), recv.as_mut().poll(context)) {
        (Poll::Ready(sent), Poll::Ready(received)) => _ = (refused(sent), refused(received)),
        other => panic!("{other:?}"),
    });

    take(&mut b, sent);
    rig.block_on(send).unwrap();
    assert_eq!(take(&mut b, 1), ["event late"]);
}

/// Other threads keep the locks busy, so some forks come while they are held.
fn a_child_of_a_busy_process_never_hangs_and_opens_its_own(rig: &Rig) {
    let (publisher, setup) = (rig.publisher(Options::new()), rig.setup());
    let mut subscriber = rig.subscribe(&publisher);
    let is_over = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                publisher.set("pose", "parent").unwrap();
                subscriber.try_recv().unwrap();
            }
        });
        scope.spawn(|| {
            while !is_over.load(Relaxed) {
                Rig::new(setup).pair();
            }
        });
        let child = |_: &UnixStream| {
            refused(publisher.set("pose", "child"));
            let mut own = rig.subscribe(&publisher);
            while !matches!(next(&mut own), Message::Synced) {}
            own.close(PATIENCE).unwrap();
        };
        // Together, as children that shared their randomness would be taken for one client.
        let children: Vec<_> = (0..12).map(|_| Fork::start(child)).collect();
        let failure = panic_of(|| {
            children.into_iter().for_each(|mut child| assert_eq!(child.hear(), "passed"));
        });
        is_over.store(true, Relaxed);
        assert_eq!(failure, None);
    });
}

#[test]
fn a_child_that_lives_on_keeps_nothing_of_its_dead_parents() {
    let rig = Rig::new(Setup::Local);
    let (home, name) = (rig.listener(&unique_name()).bind().unwrap(), unique_name());
    let mut parent = Fork::start(|mut line| {
        let listener = Listener::builder(&name).network("127.0.0.1:0").bind().unwrap();
        let mut channel = rig.dialer(home.ticket()).connect().unwrap();
        let Message::Stream(mut frames) = next(&mut channel) else { panic!("no stream came") };
        let _held = frames.newest().unwrap();
        let _child = Fork::start(|_| {
            writeln!(line, "{}", listener.ticket().port().unwrap()).unwrap();
            // Answers until the test hangs up, to show that it lives.
            let _ = io::copy(&mut { line }, &mut { line });
        });
        loop {
            thread::park();
        }
    });
    let mut channel = accept(&home);
    let config = Config::new("camera", 4);
    let mut camera = channel.open_stream(&config).unwrap();
    camera.send(b"held", 0).unwrap();
    let port: u16 = parent.hear().parse().unwrap();
    let mut line = parent.line.get_ref().try_clone().unwrap();
    drop(parent);

    assert_eq!(ending(&mut channel).reason(), &CloseReason::PeerDied);
    rig.eventually("the frame came back", || {
        let stats = camera.stats();
        stats.free_buffers == stats.buffers
    });
    Listener::builder(&name).bind().unwrap();
    UdpSocket::bind(("127.0.0.1", port)).unwrap();
    line.write_all(b"?").unwrap();
    line.read_exact(&mut [0]).expect("the child has ended");
    line.shutdown(std::net::Shutdown::Both).unwrap();
}
