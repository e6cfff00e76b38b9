//! Zenoh as a peer of the bad-link benchmark.
//!
//! State is best-effort and dropped under congestion. Events are reliable, block, and have a higher
//! priority. Each batch of messages ends with an express one, so nothing waits for a timer.

use std::sync::{Arc, Mutex};

use anyhow::{Result, anyhow, bail};
use links_workload::{EVENT, Job, Log, Role, Sender, play, until};
use zenoh::key_expr::KeyExpr;
use zenoh::qos::{CongestionControl, Priority, Reliability};
use zenoh::{Config, Session, Wait};

/// As many keys as any scenario uses. Declared keys go on the wire as small numbers.
const DECLARED_KEYS: u32 = 200;

fn main() -> Result<()> {
    let job = Job::from_args(&std::env::args().skip(1).collect::<Vec<_>>())?;
    match job.role {
        Role::Send => play(&job, || Publisher::connect(&job)),
        Role::Receive => receive(&job),
        Role::Flood => bail!("the Zenoh peer does not flood"),
    }
}

fn open(job: &Job) -> Result<Session> {
    let address = &job.address;
    let (endpoints, queued_batches) = match job.setup.as_str() {
        // State on UDP, so that a loss holds nothing up; events on TCP.
        "zenoh-udp" => (format!(r#"["tcp/{address}?rel=1", "udp/{address}?rel=0"]"#), 16),
        // TCP's congestion control, with little room for old values to wait in.
        "zenoh-tcp" => (format!(r#"["tcp/{address}#so_sndbuf=16384"]"#), 2),
        other => bail!("{other:?} is not a set-up of Zenoh"),
    };
    let (listen, connect) =
        if job.role == Role::Receive { (&*endpoints, "[]") } else { ("[]", &*endpoints) };
    let config = format!(
        r#"{{
            mode: "peer",
            listen: {{ endpoints: {listen} }},
            connect: {{ endpoints: {connect} }},
            scouting: {{ multicast: {{ enabled: false }}, gossip: {{ enabled: false }} }},
            transport: {{
                unicast: {{ max_links: 2 }},
                link: {{
                    tx: {{ batch_size: 1472, queue: {{ size: {{ data: {queued_batches} }} }} }},
                }},
            }},
        }}"#
    );
    zenoh::open(Config::from_json5(&config).map_err(failed)?).wait().map_err(failed)
}

fn receive(job: &Job) -> Result<()> {
    let session = open(job)?;
    let log = Arc::new(Mutex::new(Log::announce(job, &job.address)));
    let writer = Arc::clone(&log);
    let _subscriber = session
        .declare_subscriber("b/*")
        .callback(move |sample| writer.lock().unwrap().record(&sample.payload().to_bytes()))
        .wait()
        .map_err(failed)?;
    std::thread::sleep(until(job.end).unwrap_or_default());
    log.lock().unwrap().print()?;
    // An orderly close would wait on the bad link.
    std::process::exit(0)
}

struct Publisher {
    /// Never closed, since that would wait on the bad link.
    session: &'static Session,
    keys: Vec<KeyExpr<'static>>,
    event_key: KeyExpr<'static>,
}

impl Publisher {
    fn connect(job: &Job) -> Result<Self> {
        let session: &Session = Box::leak(Box::new(open(job)?));
        let declare = |name: String| session.declare_keyexpr(name).wait().map_err(failed);
        let keys = (0..DECLARED_KEYS).map(|key| declare(format!("b/{key}")));
        Ok(Self { session, keys: keys.collect::<Result<_>>()?, event_key: declare("b/e".into())? })
    }
}

impl Sender for Publisher {
    fn send(&mut self, key: u32, payload: &[u8], next: Option<u32>) -> Result<()> {
        let put = if key == EVENT {
            self.session
                .put(&self.event_key, payload)
                .reliability(Reliability::Reliable)
                .congestion_control(CongestionControl::Block)
                .priority(Priority::InteractiveHigh)
        } else {
            self.session
                .put(&self.keys[key as usize], payload)
                .reliability(Reliability::BestEffort)
                .congestion_control(CongestionControl::Drop)
        };
        put.express(key == EVENT || next.is_none_or(|next| next == EVENT)).wait().map_err(failed)
    }
}

fn failed(error: zenoh::Error) -> anyhow::Error {
    anyhow!("Zenoh: {error}")
}
