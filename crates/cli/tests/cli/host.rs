//! A host of its own for each test, and the processes on it.

use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{fs, thread};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};
use serde_json::Value;
use tempfile::TempDir;

pub(crate) const PATHS: [&str; 2] = ["local", "network"];
/// A process that runs longer is killed, so that a hang fails its test.
const PATIENCE: Duration = Duration::from_secs(120);

/// A folder that holds the names, and is every process's working directory.
pub(crate) struct Host(TempDir);

impl Host {
    pub(crate) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.file(name)).unwrap()
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.file(name), contents).unwrap();
    }

    pub(crate) fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_freshwire"));
        command.args(arguments.split_whitespace());
        if arguments.starts_with("connect") && !arguments.contains("--timeout") {
            command.arg("--timeout=60s"); // for a busy machine
        }
        self.prepare(&mut command);
        command
    }

    /// Makes any program run on this host, with pipes.
    pub(crate) fn prepare<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.current_dir(&self.0).env("FRESHWIRE_DIR", self.file("names"));
        command.env_remove("CLICOLOR_FORCE").env_remove("NO_COLOR");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped())
    }

    pub(crate) fn start(&self, arguments: &str) -> Process {
        Process::start(&mut self.command(arguments))
    }

    pub(crate) fn run(&self, arguments: &str, input: impl AsRef<[u8]>) -> Ending {
        let mut process = self.start(arguments);
        process.write(input);
        process.finish()
    }

    /// Serves `arm` on both paths, with its ticket in `ticket`.
    pub(crate) fn listen(&self, flags: &str) -> Process {
        let arguments = format!("listen arm --bind 127.0.0.1:0 --ticket-file ticket {flags}");
        let mut listener = self.start(&arguments);
        listener.wait_for_status("listening");
        listener
    }

    /// A listener, and a client that has connected to it.
    pub(crate) fn pair(&self, path: &str, client_flags: &str) -> (Process, Process) {
        let listener = self.listen("");
        let mut client = self.start(&format!("connect @ticket --path {path} {client_flags}"));
        client.wait_for_status(&format!("connected over the {path} path"));
        (listener, client)
    }
}

pub(crate) struct Process {
    child: Child,
    output: Option<BufReader<ChildStdout>>,
    statuses: mpsc::Receiver<String>,
    said: String,
    _watchdog: mpsc::Sender<()>,
}

impl Process {
    pub(crate) fn start(command: &mut Command) -> Self {
        let mut child = command.spawn().unwrap();
        let (forward, statuses) = mpsc::channel();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        thread::spawn(move || stderr.lines().try_for_each(|line| forward.send(line.unwrap())));
        let (watchdog, dropped) = mpsc::channel();
        let pid = Pid::from_child(&child);
        thread::spawn(move || {
            if dropped.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
                let _ = kill_process(pid, Signal::KILL);
            }
        });
        let output = child.stdout.take().map(BufReader::new);
        Self { child, output, statuses, said: String::new(), _watchdog: watchdog }
    }

    /// A process that has ended takes nothing; its exit status tells why.
    pub(crate) fn write(&mut self, input: impl AsRef<[u8]>) {
        let _ = self.child.stdin.as_mut().unwrap().write_all(input.as_ref());
    }

    pub(crate) fn say(&mut self, line: Value) {
        self.write(format!("{line}\n"));
    }

    pub(crate) fn end_input(&mut self) {
        self.child.stdin = None;
    }

    pub(crate) fn close_output(&mut self) {
        self.output = None;
    }

    /// Returns once there is output, and leaves it in the pipe.
    pub(crate) fn wait_for_output(&self) {
        let pipe = self.output.as_ref().unwrap().get_ref();
        poll(&mut [PollFd::new(pipe, PollFlags::IN)], None).unwrap();
    }

    /// The next line of output.
    pub(crate) fn hear_text(&mut self) -> String {
        let mut line = String::new();
        self.output.as_mut().unwrap().read_line(&mut line).unwrap();
        line.trim_end().into()
    }

    /// The same, as JSON.
    pub(crate) fn hear(&mut self) -> Value {
        let line = self.hear_text();
        serde_json::from_str(&line).unwrap_or_else(|_| {
            panic!("heard {line:?}, after {:?}", self.statuses.try_iter().collect::<Vec<_>>())
        })
    }

    /// The next line on standard error that holds `words`.
    pub(crate) fn wait_for_status(&mut self, words: &str) -> String {
        for line in &self.statuses {
            self.said += &format!("{line}\n");
            if line.contains(words) {
                return line;
            }
        }
        panic!("it never said {words:?}, only {:?}", self.said);
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Returns once all its threads have stopped.
    pub(crate) fn suspend(&self) {
        self.signal(Signal::STOP);
        waitpid(Some(Pid::from_child(&self.child)), WaitOptions::UNTRACED).unwrap();
    }

    /// Waits for the exit, and reads nothing meanwhile.
    pub(crate) fn wait(&mut self) -> ExitStatus {
        let _still_open = self.child.stdin.take();
        self.child.wait().unwrap()
    }

    /// Ends its input, and waits for the exit.
    pub(crate) fn finish(mut self) -> Ending {
        self.end_input();
        let mut stdout = String::new();
        if let Some(output) = &mut self.output {
            output.read_to_string(&mut stdout).unwrap();
        }
        let status = self.wait();
        let stderr = self.statuses.iter().fold(self.said.clone(), |all, line| all + &line + "\n");
        Ending { status, stdout, stderr }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[derive(Debug)]
pub(crate) struct Ending {
    pub(crate) status: ExitStatus,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ending {
    #[track_caller]
    pub(crate) fn succeeded(self) -> Self {
        assert!(self.status.success(), "{self:#?}");
        self
    }

    #[track_caller]
    pub(crate) fn failed_with(self, words: &str) -> Self {
        assert!(self.status.code() == Some(1) && self.stderr.contains(words), "{self:#?}");
        self
    }

    pub(crate) fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub(crate) fn data(&self) -> Vec<String> {
        self.lines().iter().map(|line| line["data"].as_str().unwrap().into()).collect()
    }
}

pub(crate) fn event(data: &str) -> String {
    format!("{}\n", serde_json::json!({"kind": "event", "data": data}))
}

/// Checks that the line has an age, and returns it without.
#[track_caller]
pub(crate) fn ageless(mut line: Value) -> Value {
    let age = line.as_object_mut().unwrap().remove("age_ms");
    assert!(age.and_then(|age| age.as_f64()).is_some_and(|age| age >= 0.0), "{line}");
    line
}
