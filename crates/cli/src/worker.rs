//! The child processes of `demo` and `teleop`: this program again, talking in JSON lines.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{self, Child, ChildStdin, ChildStdout, Command, ExitCode, Stdio};
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use freshwire::{Channel, Listener, Options, Path, Ticket};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{demo, teleop};

/// Long enough for the order to start to reach every process first.
pub(crate) const HEAD_START: Duration = Duration::from_millis(100);
/// What a worker gets on top of the time that its experiment takes, before it counts as stuck.
const PATIENCE: Duration = Duration::from_secs(60);

/// The command line that starts this program again.
static RELAUNCH: OnceLock<Vec<OsString>> = OnceLock::new();

pub(crate) fn set_relaunch(words: Vec<OsString>) {
    RELAUNCH.get_or_init(|| words);
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Job {
    Demo(demo::Job),
    Teleop(teleop::Job),
}

/// A child as its parent sees it. It ends when this is dropped, or the parent dies.
pub(crate) struct Worker {
    child: Child,
    orders: ChildStdin,
    reports: BufReader<ChildStdout>,
}

impl Worker {
    pub(crate) fn spawn(job: &Job, length: Duration) -> Result<Self> {
        let (program, arguments) = (RELAUNCH.get().and_then(|words| words.split_first()))
            .context("cannot find this program to start it again; check that /proc is mounted")?;
        let mut command = Command::new(program);
        command.args(arguments);
        command.arg("worker").stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().context("cannot start a process; check `ulimit -a`")?;
        let orders = child.stdin.take().expect("it was piped");
        let reports = BufReader::new(child.stdout.take().expect("it was piped"));
        let mut worker = Self { child, orders, reports };
        worker.tell(&(job, length + PATIENCE))?;
        Ok(worker)
    }

    pub(crate) fn tell(&mut self, order: &impl Serialize) -> Result<()> {
        write_line(&mut self.orders, order).map_err(|_| self.last_words())
    }

    pub(crate) fn hear<T: DeserializeOwned>(&mut self) -> Result<T> {
        let mut line = String::new();
        match self.reports.read_line(&mut line)? {
            0 => Err(self.last_words()),
            _ => Ok(serde_json::from_str(&line)?),
        }
    }

    /// Passes on the worker's news until it has an outcome.
    pub(crate) fn follow<News: DeserializeOwned, Outcome: DeserializeOwned>(
        &mut self,
        mut announce: impl FnMut(News),
    ) -> Result<Outcome> {
        loop {
            match self.hear()? {
                Word::News(news) => announce(news),
                Word::Done(outcome) => return Ok(outcome),
            }
        }
    }

    fn last_words(&mut self) -> anyhow::Error {
        let mut words = String::new();
        let _ = self.child.stderr.as_mut().map(|stderr| stderr.read_to_string(&mut words));
        match words.trim().trim_start_matches("freshwire: ") {
            "" => anyhow!("a process of the experiment was killed; run it again"),
            words => anyhow!("a process of the experiment failed: {words}"),
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The parent as a child sees it.
pub(crate) struct Parent {
    orders: mpsc::Receiver<String>,
}

impl Parent {
    pub(crate) fn tell(&self, report: &impl Serialize) -> Result<()> {
        Ok(write_line(&mut io::stdout(), report)?)
    }

    pub(crate) fn hear<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(&self.orders.recv()?)?)
    }

    /// Tells the parent that all is ready, and returns the time at which to start.
    pub(crate) fn wait_for_start(&self) -> Result<Duration> {
        self.tell(&())?;
        self.hear()
    }

    /// For [`Worker::follow`] to pass on.
    pub(crate) fn announce(&self, news: impl Serialize) -> Result<()> {
        self.tell(&Word::<_, ()>::News(news))
    }

    /// Reports the outcome, and keeps the caller's channel open until the parent ends the process.
    pub(crate) fn finish(&self, outcome: impl Serialize) -> Result<()> {
        self.tell(&Word::<(), _>::Done(outcome))?;
        self.hear()
    }

    /// Listens on loopback, tells the parent the [`Door`], and accepts one peer.
    pub(crate) fn accept(&self, options: Options) -> Result<Channel> {
        let builder = Listener::builder(format!("experiment-{}", process::id()));
        let listener = builder.network("127.0.0.1:0").options(options).bind()?;
        let ticket = listener.ticket();
        let port = ticket.port().context("the ticket has no port")?;
        self.tell(&Door {
            address: (Ipv4Addr::LOCALHOST, port).into(),
            ticket: ticket.to_string(),
        })?;
        Ok(listener.accept()?)
    }

    /// Connects to the [`Door`] that the parent names.
    pub(crate) fn connect(&self, path: Path, options: Options) -> Result<Channel> {
        let Door { address, ticket } = self.hear()?;
        let ticket = ticket.parse::<Ticket>()?.via(address)?;
        Ok(Channel::builder(&ticket).path(path).options(options).timeout(PATIENCE).connect()?)
    }
}

/// Where a worker listens. The parent changes the address to put an emulated link in between.
#[derive(Serialize, Deserialize)]
pub(crate) struct Door {
    pub(crate) address: SocketAddr,
    /// Empty for TCP and plain UDP.
    pub(crate) ticket: String,
}

fn write_line(out: &mut impl Write, value: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    out.write_all(&line)
}

/// Runs `work` on a thread for each item, and `show` on this one for each piece of news.
pub(crate) fn side_by_side<Item: Send, News: Send, Outcome: Send>(
    items: impl IntoIterator<Item = Item>,
    work: impl Fn(Item, &dyn Fn(News)) -> Result<Outcome> + Sync,
    mut show: impl FnMut(usize, News),
) -> Result<Vec<Outcome>> {
    let (announce, all_news) = mpsc::channel();
    thread::scope(|scope| {
        let start = |(index, item)| {
            let (announce, work) = (announce.clone(), &work);
            scope.spawn(move || work(item, &|news| drop(announce.send((index, news)))))
        };
        let threads: Vec<_> = items.into_iter().enumerate().map(start).collect();
        drop(announce);
        all_news.into_iter().for_each(|(index, news)| show(index, news));
        threads.into_iter().map(|thread| thread.join().expect("a thread panicked")).collect()
    })
}

/// What a worker says while it runs, and last.
#[derive(Serialize, Deserialize)]
enum Word<News, Outcome> {
    News(News),
    Done(Outcome),
}

pub(crate) fn run() -> Result<ExitCode> {
    let (forward, orders) = mpsc::channel();
    thread::spawn(move || {
        let _ = io::stdin().lines().map_while(Result::ok).try_for_each(|line| forward.send(line));
        process::exit(0); // the parent has gone
    });
    let parent = Parent { orders };
    let Ok((job, limit)) = parent.hear::<(Job, Duration)>() else {
        bail!("`worker` is started by `freshwire demo` and `freshwire teleop`; run one of those");
    };
    thread::spawn(move || {
        thread::sleep(limit);
        status!("it had not finished after {limit:?}; run it again on a less busy machine");
        process::exit(1);
    });
    match job {
        Job::Demo(job) => job.run(&parent)?,
        Job::Teleop(job) => job.run(&parent)?,
    }
    Ok(ExitCode::SUCCESS)
}
