//! Starts the processes, spoils their links, kills some of them, and gives the verdict.

use std::net::Ipv4Addr;
use std::ops::Range;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use freshwire::Ticket;
use freshwire_sim::{LinkConfig, Proxy};
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64Mcg;

use crate::process::{Process, Stage};
use crate::role::{Fault, PATIENCE, SILENCE, TICK};
use crate::server::PHOENIX;
use crate::usage::{self, History};

/// In a shorter run, warming up would look like a leak.
const SHORTEST_JUDGED: Duration = Duration::from_secs(600);
/// Long enough that a black-out, and the backlog that it leaves, do not move a median.
const MEASURING_TIME: Duration = Duration::from_secs(20);

/// A run goes on past its time until each of these has been checked, and fails if one never is.
const EXPECTED: [&str; 14] = [
    "channels",
    "commands",
    "deaths noticed",
    "events",
    "frames",
    "lanes",
    "lossy units",
    "members",
    "redialling channels",
    "resets",
    "streams",
    "subscribers",
    "values",
    "world events",
];

/// 5% loss, with reordering and duplicates, and a black-out of 3 s every minute.
fn bad_link() -> LinkConfig {
    let (milliseconds, seconds) = (Duration::from_millis, Duration::from_secs);
    let link = LinkConfig::default().delay(milliseconds(10)).jitter(milliseconds(3)).reorder(true);
    link.loss(0.05).duplicate(0.01).blackout_every(seconds(30), seconds(3), seconds(60))
}

/// A process that is killed and started again.
struct Victim {
    process: Process,
    arguments: Vec<String>,
    lifetime_ms: Range<u64>,
    dies: Instant,
}

struct Soak {
    stage: Stage,
    random: Pcg64Mcg,
    proxies: Vec<Proxy>,
    /// In the order of their start, so each depends only on earlier ones.
    lasting: Vec<Process>,
    victims: Vec<Victim>,
    kills: u64,
    started: Instant,
    /// One for each lasting process.
    histories: Vec<History>,
}

pub(crate) fn run(
    seconds: u64,
    seed: u64,
    fault: Option<Fault>,
    samples: Option<PathBuf>,
) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let mut soak = Soak {
        stage: Stage { folder: folder.path().into(), counts: Default::default() },
        random: Pcg64Mcg::seed_from_u64(seed),
        proxies: Vec::new(),
        lasting: Vec::new(),
        victims: Vec::new(),
        kills: 0,
        started: Instant::now(),
        histories: Vec::new(),
    };
    soak.start(fault)?;

    soak.histories = soak.lasting.iter().map(History::of).collect();
    let length = Duration::from_secs(seconds);
    let outcome = soak.endure(length).and_then(|()| soak.finish());
    if let Some(file) = samples {
        fs::write(&file, usage::to_csv(&soak.histories))
            .with_context(|| format!("writing {file:?}"))?;
    }
    soak.report();
    outcome?;
    if length < SHORTEST_JUDGED {
        println!("Growth is not judged in a run of less than {SHORTEST_JUDGED:?}.");
        return Ok(());
    }
    usage::judge(&soak.histories)
}

/// Clients go before their servers, so that the first failure is the only one reported.
impl Drop for Soak {
    fn drop(&mut self) {
        self.victims.iter_mut().rev().for_each(|victim| victim.process.kill());
        self.lasting.iter_mut().rev().for_each(Process::kill);
    }
}

impl Soak {
    fn start(&mut self, fault: Option<Fault>) -> Result<()> {
        let fault = fault.and_then(|fault| fault.to_possible_value());
        let fault = fault.iter().flat_map(|fault| ["--fault", fault.get_name()]);
        let server = self.add_lasting(
            "server",
            &["server", "server"].into_iter().chain(fault).collect::<Vec<_>>(),
        )?;
        let (door, feed) = (server.next_ticket()?, server.next_ticket()?);
        let phoenix =
            self.add_victim(PHOENIX, &["server", PHOENIX], 5000..20_000)?.next_ticket()?;
        let hub = self.add_lasting("hub", &["hub"])?.next_ticket()?;
        let far_hub = self.behind_bad_link(&hub)?;
        let relay = self.add_lasting("relay", &["relay", &far_hub])?.next_ticket()?;

        // Local members are the hub's and remote ones the relay's, so events cross both.
        let near = [&door, &feed, &phoenix, &hub].map(Ticket::to_string);
        let far = [&door, &feed, &phoenix, &relay].map(|ticket| self.behind_bad_link(ticket));
        let far = far.into_iter().collect::<Result<Vec<_>>>()?;
        for (lasting, victim, tickets, flags) in [
            ("local client", "local victim", &near[..], &["client", "--local"][..]),
            ("network client", "network victim", &far[..], &["client"][..]),
        ] {
            let tickets: Vec<_> = tickets.iter().map(String::as_str).collect();
            self.add_lasting(lasting, &[flags, &tickets, &["--resident"]].concat())?;
            self.add_victim(victim, &[flags, &tickets].concat(), 0..8000)?;
        }
        Ok(())
    }

    fn add_lasting(&mut self, name: &'static str, arguments: &[&str]) -> Result<&Process> {
        self.lasting.push(self.stage.start(name, self.random.random(), arguments)?);
        Ok(self.lasting.last().unwrap())
    }

    fn add_victim(
        &mut self,
        name: &'static str,
        arguments: &[&str],
        lifetime_ms: Range<u64>,
    ) -> Result<&Process> {
        let process = self.stage.start(name, self.random.random(), arguments)?;
        let arguments = arguments.iter().map(|&argument| argument.into()).collect();
        // The first dies early, so that a short run has its kills too.
        let dies = Instant::now() + Duration::from_secs(2);
        self.victims.push(Victim { process, arguments, lifetime_ms, dies });
        Ok(&self.victims.last().unwrap().process)
    }

    fn behind_bad_link(&mut self, ticket: &Ticket) -> Result<String> {
        let server = (Ipv4Addr::LOCALHOST, ticket.port().context("a ticket has no port")?).into();
        let proxy = Proxy::start(server, bad_link(), bad_link(), self.random.random())?;
        let ticket = ticket.via(proxy.local_addr())?;
        self.proxies.push(proxy);
        Ok(ticket.to_string())
    }

    fn endure(&mut self, length: Duration) -> Result<()> {
        if length >= SHORTEST_JUDGED {
            self.run_for(length / 3, Self::replace_victims)?;
            self.measure_at_rest()?;
            self.run_for(length * 2 / 3, Self::replace_victims)?;
            self.measure_at_rest()?;
        } else {
            self.run_for(length, Self::replace_victims)?;
        }
        let give_up = Instant::now() + PATIENCE;
        while let Some(missing) = self.never_checked() {
            ensure!(Instant::now() < give_up, "there were no {missing}");
            self.run_for(TICK, Self::replace_victims)?;
        }
        Ok(())
    }

    /// Under churn, the server's memory swings by a third with the number of peers that are open or
    /// newly dead, which would hide a leak or feign one. At rest only the lasting visits go on.
    fn measure_at_rest(&mut self) -> Result<()> {
        self.processes().try_for_each(|process| process.set_resting(true))?;
        self.run_for(2 * SILENCE, |_| Ok(()))?;
        let settled = self.started.elapsed();
        self.run_for(MEASURING_TIME, |_| Ok(()))?;
        self.histories.iter_mut().for_each(|history| history.note_rest(settled));
        self.processes().try_for_each(|process| process.set_resting(false))
    }

    fn run_for(&mut self, length: Duration, each_turn: fn(&mut Self) -> Result<()>) -> Result<()> {
        let until = Instant::now() + length;
        for turn in (0_u64..).take_while(|_| Instant::now() < until) {
            self.processes().try_for_each(Process::check_alive)?;
            each_turn(self)?;
            if turn % 10 == 0 {
                let now = self.started.elapsed();
                self.histories.iter_mut().try_for_each(|history| history.sample(now))?;
            }
            thread::sleep(TICK);
        }
        Ok(())
    }

    fn processes(&mut self) -> impl Iterator<Item = &mut Process> {
        self.lasting.iter_mut().chain(self.victims.iter_mut().map(|victim| &mut victim.process))
    }

    fn never_checked(&self) -> Option<&'static str> {
        let counts = self.stage.counts.lock().unwrap();
        EXPECTED.into_iter().find(|&what| !counts.contains_key(what))
    }

    fn replace_victims(&mut self) -> Result<()> {
        for victim in &mut self.victims {
            if Instant::now() > victim.dies {
                victim.process.kill();
                self.kills += 1;
                let arguments: Vec<_> = victim.arguments.iter().map(String::as_str).collect();
                let name = victim.process.name;
                victim.process = self.stage.start(name, self.random.random(), &arguments)?;
                let lifetime = self.random.random_range(victim.lifetime_ms.clone());
                victim.dies = Instant::now() + Duration::from_millis(lifetime);
            }
        }
        Ok(())
    }

    /// The clients go first, and their lasting channels account for every event as they close.
    fn finish(&mut self) -> Result<()> {
        let is_client = |process: &&mut Process| process.name.ends_with("client");
        self.lasting.iter_mut().filter(is_client).for_each(Process::ask_to_finish);
        self.victims.retain(|victim| victim.process.name == PHOENIX);
        while let Some(process) = self.lasting.pop() {
            process.finish()?;
        }
        Ok(())
    }

    fn report(&self) {
        let counts = self.stage.counts.lock().unwrap();
        let counts: Vec<_> = counts.iter().map(|(what, count)| format!("{count} {what}")).collect();
        let links = self.proxies.iter().map(Proxy::counters).flat_map(|it| [it.up, it.down]);
        let (sent, lost) =
            links.fold((0, 0), |(sent, lost), it| (sent + it.sent, lost + it.dropped()));
        let seconds = self.started.elapsed().as_secs();
        println!("{seconds} s, {} kills, {lost} of {sent} packets lost.", self.kills);
        println!("Checked {}.", counts.join(", "));
    }
}
