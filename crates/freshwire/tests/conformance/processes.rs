//! Commands between real processes, some of which are killed.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::process::{self, Stdio};
use std::time::Duration;
use std::{env, thread};

use freshwire::{Call, Channel, CloseReason, CommandError, Listener, Message, Path, WaitSet};

use crate::rig::*;

on!([local Local, network Network]:
    killed_callers_harm_nobody_and_no_command_runs_twice,
    a_killed_handler_leaves_each_caller_one_true_outcome,
);

const CALLERS: u64 = 100;
const CALLERS_A_PROCESS: u64 = 25;
/// A network caller learns of a killed handler only by its deadline.
const SHORT_DEADLINE: Duration = secs(3);
const ROLE_VARIABLE: &str = "FRESHWIRE_TEST_ROLE";
/// Names the emulator that runs this program, where the system cannot start it by itself.
const RUNNER_VARIABLE: &str = "FRESHWIRE_TEST_RUNNER";
/// Begins the lines that a child writes for its parent, among those of the test harness.
pub(crate) const MARK: &str = "child: ";

/// This test program again, playing a role. It is killed when this is dropped.
pub(crate) struct Child {
    process: process::Child,
    output: BufReader<process::ChildStdout>,
}

impl Child {
    pub(crate) fn spawn(rig: &Rig, role: &str) -> Self {
        let program = env::current_exe().unwrap().into_os_string();
        let mut words = env::var_os(RUNNER_VARIABLE).into_iter().chain([program]);
        let mut process = process::Command::new(words.next().unwrap())
            .args(words)
            .args(["--exact", "processes::child", "--ignored", "--nocapture"])
            .env(ROLE_VARIABLE, format!("{} {role}", rig.path()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self { output: BufReader::new(process.stdout.take().unwrap()), process }
    }

    pub(crate) fn lines(&mut self) -> impl Iterator<Item = String> {
        let lines = (&mut self.output).lines().map_while(Result::ok);
        lines.filter_map(|line| Some(line.split_once(MARK)?.1.to_owned()))
    }

    #[cfg(target_os = "linux")]
    pub(crate) fn signal(&self, signal: rustix::process::Signal) {
        let process = rustix::process::Pid::from_child(&self.process);
        rustix::process::kill_process(process, signal).unwrap();
    }

    pub(crate) fn kill(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
    }
}

#[test]
#[ignore = "the other tests of this file run it as their child process"]
fn child() {
    let Ok(role) = env::var(ROLE_VARIABLE) else { return };
    // Ends with its parent, however that ends.
    thread::spawn(|| {
        std::io::stdin().lines().for_each(drop);
        process::exit(1);
    });
    let words: Vec<_> = role.split(' ').collect();
    let rig = Rig::new(if words[0] == "local" { Setup::Local } else { Setup::Network });
    match words[1..] {
        ["call", first, ticket] => {
            let first: u64 = first.parse().unwrap();
            let calls = call_from_threads(&rig, ticket, first..first + CALLERS_A_PROCESS, PATIENCE);
            for (id, call) in (first..).zip(calls) {
                assert_eq!(number(call.wait().unwrap().data()), id);
                println!("{MARK}{id}");
            }
        }
        ["answer-half", name] => answer_half(&rig, name),
        ["send-and-hang", ticket] => {
            let mut channel = rig.dialer(ticket).connect().unwrap();
            channel.send("last words").unwrap();
            println!("{MARK}sent");
            thread::sleep(PATIENCE);
        }
        #[cfg(target_os = "linux")]
        ["stage", ref role @ ..] => crate::streams::stages::play(&rig, role),
        _ => panic!("unknown role"),
    }
}

/// Each caller connects and at once sends its id as a command.
fn call_from_threads(
    rig: &Rig,
    ticket: &str,
    ids: std::ops::Range<u64>,
    timeout: Duration,
) -> Vec<Call> {
    let call = |id: u64| {
        let dialer = rig.dialer(ticket);
        thread::spawn(move || {
            dialer.connect().unwrap().command(&id.to_le_bytes(), timeout).unwrap()
        })
    };
    let callers: Vec<_> = ids.map(call).collect();
    callers.into_iter().map(|caller| caller.join().unwrap()).collect()
}

/// Gives `handle` every command of every peer, until it returns false.
fn serve(
    mut listener: Listener,
    mut handle: impl FnMut(freshwire::Command) -> bool,
) -> Vec<Channel> {
    const LISTENER: usize = usize::MAX;
    let (set, mut peers) = (WaitSet::new(), Vec::new());
    set.insert(LISTENER, &mut listener);
    loop {
        let ready = set.wait_timeout(PATIENCE);
        assert!(!ready.is_empty(), "a command never came");
        for token in ready {
            if token == LISTENER {
                if let Some(mut peer) = listener.try_accept().unwrap() {
                    set.insert(peers.len(), &mut peer);
                    peers.push(peer);
                }
                continue;
            }
            match peers[token].try_recv() {
                Ok(Some(Message::Command(command))) => {
                    if !handle(command) {
                        return peers;
                    }
                }
                Ok(_) => {}
                Err(_) => set.remove(&mut peers[token]),
            }
        }
    }
}

fn killed_callers_harm_nobody_and_no_command_runs_twice(rig: &Rig) {
    let listener = rig.listener(&unique_name()).bind().unwrap();
    let spawn = |first| Child::spawn(rig, &format!("call {first} {}", listener.ticket()));
    let mut children: Vec<_> =
        (0..CALLERS).step_by(CALLERS_A_PROCESS as usize).map(spawn).collect();
    let survivors = 0..CALLERS / 2;

    // Half of the processes are killed at their tenth command, with others in mid-handshake.
    let (mut run, mut held, mut counts) = (BTreeSet::new(), Vec::new(), [0; 4]);
    let _peers = serve(listener, |command| {
        let id = number(command.data());
        assert!(run.insert(id), "command {id} ran twice");
        let child = (id / CALLERS_A_PROCESS) as usize;
        counts[child] += 1;
        if survivors.contains(&id) {
            command.reply(&id.to_le_bytes()).unwrap();
        } else {
            held.push(command);
            if counts[child] == 10 {
                children[child].kill();
            }
        }
        counts[..2] != [CALLERS_A_PROCESS; 2] || counts[2..].iter().any(|&count| count < 10)
    });

    let replies = children[..2].iter_mut().flat_map(|child| child.lines().collect::<Vec<_>>());
    assert_eq!(Vec::from_iter(replies), Vec::from_iter(survivors.map(|id| id.to_string())));
    if rig.path() == Path::Local {
        rig.eventually("the deaths are seen", || held.iter().all(|command| command.is_cancelled()));
    }
}

/// Waits for every caller to connect, answers half of them, runs ten more, and hangs.
fn answer_half(rig: &Rig, name: &str) {
    let listener = rig.listener(name).bind().unwrap();
    println!("{MARK}{}", listener.ticket());
    let mut peers: Vec<_> = (0..CALLERS).map(|_| accept(&listener)).collect();
    let mut held = Vec::new();
    for (index, peer) in peers.iter_mut().enumerate().rev().take(CALLERS as usize / 2 + 10) {
        let Ok(Some(Message::Command(command))) = peer.recv_timeout(SHORT_DEADLINE) else {
            continue;
        };
        let id = number(command.data());
        println!("{MARK}{id}");
        if index as u64 >= CALLERS / 2 {
            command.reply(&id.to_le_bytes()).unwrap();
        } else {
            held.push(command);
        }
    }
    println!("{MARK}ready to die");
    thread::sleep(PATIENCE);
}

fn a_killed_handler_leaves_each_caller_one_true_outcome(rig: &Rig) {
    let name = unique_name();
    let mut handler = Child::spawn(rig, &format!("answer-half {name}"));
    let ticket = handler.lines().next().unwrap();
    let timeout = if rig.path() == Path::Local { PATIENCE } else { SHORT_DEADLINE };
    let calls = call_from_threads(rig, &ticket, 0..CALLERS, timeout);
    let run: Vec<u64> = handler.lines().map_while(|line| line.parse().ok()).collect();
    handler.kill();

    let mut replies = 0;
    for (id, call) in (0..).zip(calls) {
        let runs = run.iter().filter(|&&other| other == id).count();
        match call.wait() {
            Ok(reply) => {
                assert_eq!((number(reply.data()), runs), (id, 1));
                replies += 1;
            }
            Err(CommandError::NotRun(_)) => assert_eq!(runs, 0, "command {id} did run"),
            Err(CommandError::Unknown(_)) => assert!(runs <= 1, "command {id} ran twice"),
            Err(error) => panic!("{error}"),
        }
    }
    assert!((1..=CALLERS / 2).contains(&replies), "{replies} replies");
    rig.listener(&name).bind().expect("the name did not vanish with its owner");
}

#[test]
fn a_local_peers_death_is_told_after_what_it_had_sent() {
    let rig = Rig::new(Setup::Local);
    let listener = rig.listener(&unique_name()).bind().unwrap();
    let mut child = Child::spawn(&rig, &format!("send-and-hang {}", listener.ticket()));
    assert_eq!(child.lines().next().unwrap(), "sent");
    child.kill();
    let mut channel = accept(&listener);
    assert_eq!(take(&mut channel, 1), ["event last words"]);
    assert_eq!(*ending(&mut channel).reason(), CloseReason::PeerDied);
}
