//! What holds for every command. A new one fails here until it has its row.

use std::process::Command;
use std::time::Duration;
use std::{io, thread};

use freshwire::Listener;
use freshwire_gl::{Activity, Canvas, Picture, SERVICE_TYPE, Unit};
use rustix::process::Signal;
use serde_json::Value;

use crate::host::{Ending, Host, Process, event};

/// For each command, a run that prints and ends on the host that [`stage`] sets. Those with none
/// need a peer or a signal, and are in [`run_the_rest`] unless a comment says why not.
const RUNS: &[(&str, Option<&str>)] = &[
    ("bots", Some("world --count 1 --duration 10ms --timeout 60s --patience 60s")),
    ("completions", Some("bash")),
    ("connect", Some("copy --receive-only")),
    ("demo", None), // too slow for each of these; it reports as `teleop` does
    ("demo world", None),
    ("gl run", None),
    ("gl serve", None), // needs an X display
    ("gl view", None),
    ("hub", Some("map.toml --check")),
    ("invite", Some("@world.ticket")),
    ("link", Some("--list")),
    ("listen", None),
    ("ls", Some("")),
    ("names", None),
    ("publish", None),
    ("record", Some("new.mcap world --overwrite --duration 0 --timeout 60s")),
    ("relay", None),
    ("replay", Some("first.mcap --check")),
    ("stream recv", None),
    ("stream send", None),
    ("teleop", Some("--preset lan --duration 1s")),
    ("top", Some("--once --interval 50ms")),
];

/// The commands whose output is a ticket, a script, a log or the peer's data, and no report.
const WITHOUT_JSON: &[&str] =
    &["completions", "demo world", "gl run", "gl view", "invite", "names", "relay"];

/// Every command that can be run, with its help.
fn commands(host: &Host, parent: &str) -> Vec<(String, String)> {
    let help = host.run(&format!("{parent} --help"), "").succeeded().stdout;
    let list = help.split("\n\n").find_map(|block| block.strip_prefix("Commands:\n"));
    let rows = list.unwrap_or_default().lines().filter(|row| !row.starts_with("   "));
    let names = rows.filter_map(|row| row.split_whitespace().next()).filter(|&name| name != "help");
    let mut all =
        Vec::from_iter(names.flat_map(|name| commands(host, format!("{parent} {name}").trim())));
    if !help.lines().any(|line| line.starts_with("Usage:") && line.contains("<COMMAND>")) {
        all.push((parent.into(), help));
    }
    all
}

fn stage(host: &Host) -> Process {
    host.write("first.mcap", include_bytes!("recording/channel-1.mcap"));
    host.write("map.toml", freshwire_world::Map::BUILDING_TOML);
    let mut hub = host.start("hub --name world --ticket-file world.ticket");
    hub.wait_for_status("listening");
    hub
}

/// Makes each of the [`RUNS`], as `adjust` changes it.
fn run_all(host: &Host, adjust: impl Fn(&str, &mut Command)) -> Vec<(&'static str, Ending)> {
    let _hub = stage(host);
    let _copy = host.start("replay first.mcap --publish copy --speed max");
    let runs = RUNS.iter().filter_map(|&(name, flags)| Some((name, flags?)));
    let run = |(name, flags)| {
        let mut command = host.command(&format!("{name} {flags}"));
        adjust(name, &mut command);
        (name, Process::start(&mut command).finish().succeeded())
    };
    runs.map(run).collect()
}

/// A screen that needs no display.
struct Blind;

impl Canvas for Blind {
    fn begin(&mut self, _: u64, _: bool) -> Result<(), String> {
        Ok(())
    }

    fn state(&mut self, _: u64, _: &[u8]) -> Result<(), String> {
        Ok(())
    }

    fn draw(&mut self, _: u64, _: &Unit) -> Result<(), String> {
        Ok(())
    }

    fn present(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn forget(&mut self, _: u64) {}
}

/// Serves a picture until so many programs have left. Its ticket is in `gl.ticket`.
fn serve_picture(host: &Host, mut programs: usize) -> thread::JoinHandle<()> {
    let builder = Listener::builder("gl").network("127.0.0.1:0").unique_name(true);
    let listener = builder.service_type(SERVICE_TYPE).bind().unwrap();
    host.write("gl.ticket", listener.ticket().to_string());
    thread::spawn(move || {
        let mut picture = Picture::new(listener);
        while programs > 0 {
            let news = picture.show(&mut Blind, Duration::from_secs(60)).unwrap();
            programs -= usize::from(matches!(news.expect("nothing came"), Activity::Left { .. }));
        }
    })
}

/// Runs the commands that need a peer or a signal, as `adjust` changes them.
fn run_the_rest(adjust: impl Fn(&mut Command)) -> Vec<(&'static str, Ending)> {
    let host = Host::new();
    let start = |arguments: &str| {
        let mut command = host.command(arguments);
        adjust(&mut command);
        Process::start(&mut command)
    };
    let mut endings = Vec::new();

    let send = "stream send camera --frame-bytes 1 --lossless --timeout 60s";
    for (name, service, peer, input) in [
        ("listen", "arm", "connect arm", String::new()),
        ("publish", "tracker", "connect tracker", event("printed")),
        ("stream recv", "camera", send, "frames".into()),
    ] {
        let server = start(&format!("{name} {service}"));
        host.run(peer, input);
        endings.push((name, server.finish().succeeded()));
    }
    let (_receiver, mut sender) = (host.start("stream recv camera"), start(send));
    sender.write("frames");
    endings.push(("stream send", sender.finish().succeeded()));

    let _hub = stage(&host);
    for (name, flags, words) in [
        ("demo world", "--bots 0", "until Ctrl-C"),
        ("hub", "", "listening"),
        ("names", "--bind 127.0.0.1:0", "answering"),
        ("relay", "@world.ticket --timeout 60s", "listening"),
    ] {
        let mut server = start(&format!("{name} {flags}"));
        server.wait_for_status(words);
        server.signal(Signal::TERM);
        // The name server has nothing to finish, and leaves the signal to end it.
        let ending = server.finish();
        endings.push((name, if name == "names" { ending } else { ending.succeeded() }));
    }

    host.write("dot.obj", "v 0 0 0");
    let picture = serve_picture(&host, 2);
    let target = "@gl.ticket --path network --timeout 60s";
    for (name, flags) in [
        ("gl run", format!("{target} -- true")),
        ("gl view", format!("dot.obj {target} --frames 1")),
    ] {
        endings.push((name, start(&format!("{name} {flags}")).finish().succeeded()));
    }
    picture.join().unwrap();
    endings
}

fn closed_pipe() -> io::PipeWriter {
    io::pipe().unwrap().1
}

#[test]
fn every_command_has_its_row_examples_completions_and_if_it_reports_json() {
    let host = Host::new();
    let mut commands = commands(&host, "");
    commands.sort();
    let rows = Vec::from_iter(RUNS.iter().map(|(name, _)| *name));
    assert_eq!(Vec::from_iter(commands.iter().map(|(name, _)| name.as_str())), rows);
    let scripts = ["bash", "zsh", "fish", "powershell", "elvish"]
        .map(|shell| host.run(&format!("completions {shell}"), "").succeeded().stdout);
    for (name, help) in &commands {
        assert!(help.contains("Examples:"), "{name}");
        assert_eq!(help.contains("  --json"), !WITHOUT_JSON.contains(&name.as_str()), "{name}");
        let word = name.rsplit(' ').next().unwrap();
        assert!(scripts.iter().all(|script| script.contains(word) && !script.contains("worker")));
        let mut unread = host.command(&format!("{name} --help"));
        assert_eq!(Process::start(unread.stdout(closed_pipe())).finish().succeeded().stderr, "");
        assert_eq!(host.run(&format!("{name} --no-such-flag"), "").status.code(), Some(2));
    }
}

#[test]
fn bash_completes_commands_flags_and_values() {
    let host = Host::new();
    host.write("script", host.run("completions bash", "").succeeded().stdout);
    let complete = |line: &str| {
        let ask = r#". ./script; COMP_WORDS=(freshwire "$@"); COMP_CWORD=$#
            _freshwire freshwire "${COMP_WORDS[$#]}" "${COMP_WORDS[$# - 1]}"; echo "${COMPREPLY[@]}""#;
        let mut bash = Command::new("bash");
        bash.args(["-c", ask, "bash"]).args(line.split(' '));
        Process::start(host.prepare(&mut bash)).finish().succeeded().stdout
    };
    assert_eq!(complete("rep"), "replay\n");
    assert_eq!(complete("stream send --loss"), "--lossless\n");
    assert_eq!(complete("connect --path n"), "network\n");
}

#[test]
fn reports_in_json_are_lines_with_a_version() {
    let reports = |name: &str| !WITHOUT_JSON.contains(&name) && name != "connect";
    let endings = run_all(&Host::new(), |name, command| {
        command.args(reports(name).then_some("--json")).env("CLICOLOR_FORCE", "1");
    });
    for (name, ending) in endings.iter().filter(|(name, _)| reports(name)) {
        let lines = ending.lines();
        assert!(!lines.is_empty() && lines.iter().all(|line| line["version"] == 1), "{name}");
    }
}

#[test]
fn statistics_in_json_go_to_standard_error() {
    let stats = |process: &mut Process| -> Value {
        serde_json::from_str(&process.wait_for_status("{\"version\":1,")).unwrap()
    };
    let host = Host::new();
    let mut publisher = host.start("publish tracker --stats --json");
    let mut subscriber = host.start("connect tracker --stats --json");
    let mut receiver = host.start("stream recv camera --stats --json");
    let mut sender = host.start("stream send camera --frame-bytes 1 --timeout 60s --stats --json");
    publisher.write(event("hello"));
    assert_eq!(stats(&mut publisher)["subscriber"], 1);
    assert_eq!(stats(&mut subscriber)["path"], "local");
    assert_eq!([&mut receiver, &mut sender].map(|end| stats(end)["gaps"].clone()), [0, 0]);
}

#[test]
fn a_closed_pipe_ends_a_command_with_no_complaint() {
    for (name, ending) in run_all(&Host::new(), |_, command| _ = command.stdout(closed_pipe())) {
        let complaints = ["pipe", "panic", "cannot"];
        assert!(!complaints.iter().any(|word| ending.stderr.contains(word)), "{name}: {ending:?}");
    }
}

#[test]
fn no_color_wins_even_where_colour_is_forced() {
    let host = Host::new();
    let _listener = host.listen("");
    let has_colour = |ending: &Ending| (ending.stdout.clone() + &ending.stderr).contains('\x1b');
    for arguments in ["ls", "--help", "--no-such-flag"] {
        let mut command = host.command(arguments);
        assert!(has_colour(&Process::start(command.env("CLICOLOR_FORCE", "1")).finish()));
        assert!(!has_colour(&Process::start(command.env("NO_COLOR", "1")).finish()));
    }
    let plain = |_: &str, command: &mut Command| {
        command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1");
    };
    for (name, ending) in run_all(&host, plain) {
        assert!(!has_colour(&ending), "{name}");
    }
}

#[test]
fn a_closed_pipe_brings_no_complaint_from_the_rest_either() {
    for (name, ending) in run_the_rest(|command| _ = command.stdout(closed_pipe())) {
        let complaints = ["pipe", "panic", "cannot"];
        assert!(!complaints.iter().any(|word| ending.stderr.contains(word)), "{name}: {ending:?}");
    }
}

#[test]
fn no_color_holds_for_the_rest_too() {
    let plain = |command: &mut Command| {
        command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1");
    };
    for (name, ending) in run_the_rest(plain) {
        assert!(!(ending.stdout + &ending.stderr).contains('\x1b'), "{name}");
    }
}
