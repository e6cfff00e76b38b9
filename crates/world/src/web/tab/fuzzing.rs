//! Two tabs that have logged in. A step is a message from one of them. Its first byte says from
//! which, and whether the rest is the whole message or one record's JSON, a zero and its data.

use std::task::{Context, Waker};

use super::agent::Agent;
use super::clock::Clock;
use super::framing::{self, Batch};
use crate::fuzzing::stage::{Stage, TICK};

const IS_WHOLE: u8 = 2;

struct Scene {
    tabs: [Agent; 2],
    clock: Clock,
    /// All that the tabs were sent.
    notices: Vec<u8>,
    stage: Stage,
}

impl Scene {
    fn new() -> Self {
        let (mut stage, clock) = (Stage::new(), Clock::new());
        stage.add_hub();
        let tabs = ["ada", "eve"].map(|name| {
            let channel = stage.connect(0);
            Agent::new(stage.member(name, channel), clock)
        });
        let mut scene = Self { tabs, clock, notices: Vec::new(), stage };
        (0..2).for_each(|_| scene.settle());
        scene
    }

    fn step(&mut self, step: &[u8]) {
        let Some((first, rest)) = step.split_first() else { return };
        let mut parts = rest.splitn(2, |&byte| byte == 0);
        let message = match first & IS_WHOLE {
            0 => record(parts.next().unwrap_or_default(), parts.next().unwrap_or_default()),
            _ => rest.to_vec(),
        };
        let (tab, mut answers) =
            (&mut self.tabs[usize::from(first % 2)], Batch::new(self.clock, false));
        let mut is_understood = false;
        for (request, data) in framing::split(&message).map_while(Result::ok) {
            is_understood |= request.is_ok();
            tab.obey(request, data, &mut answers);
        }
        self.notices.extend(answers.finish());
        if is_understood {
            self.settle();
        }
    }

    fn settle(&mut self) {
        let context = &mut Context::from_waker(Waker::noop());
        for _ in 0..2 {
            self.stage.tick(TICK);
            for tab in self.tabs.iter_mut().filter(|tab| !tab.has_left()) {
                let mut updates = Batch::new(self.clock, true);
                tab.settle_commands(context, &mut updates);
                assert!(tab.receive(context, &mut updates).is_ok(), "a tab was thrown out");
                self.notices.extend(updates.finish());
            }
        }
    }
}

pub(in crate::web) fn record(json: &[u8], data: &[u8]) -> Vec<u8> {
    let lengths = [json, data].map(|part| (part.len() as u32).to_le_bytes());
    [lengths.as_flattened(), json, data].concat()
}

fn play(steps: &[Vec<u8>]) -> String {
    let mut scene = Scene::new();
    steps.iter().for_each(|step| scene.step(step));
    String::from_utf8_lossy(&scene.notices).into_owned()
}

/// Nobody panics, and no request makes a tab's member break the world's protocol.
pub fn run(steps: &[Vec<u8>]) {
    play(steps);
}

/// Conversations with every request in them. `0` is ada's, `1` is eve's, and data follows a `|`.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    let offer = r#"0{"kind":"sendFile","id":1,"to":"eve","name":"notes","size":2}"#;
    let command = r#"0{"kind":"command","id":1,"to":"eve","deadline":9e9}|go"#;
    let scripts: [&[&str]; 8] = [
        &[r#"0{"kind":"avatar","place":[1,2,3],"hasPayload":true}|hi"#, r#"0{"kind":"sync"}"#],
        &[
            r#"0{"kind":"put","id":"ball","place":"a"}|hi"#,
            r#"0{"kind":"setStays","id":"ball","stays":true}"#,
            r#"0{"kind":"handOver","id":"ball","to":"eve"}"#,
            r#"1{"kind":"remove","id":"ball"}"#,
        ],
        &[
            r#"1{"kind":"group","group":"red","isIn":true}"#,
            r#"0{"kind":"send","to":{"group":"red"},"topic":"vetted"}|hi"#,
            r#"0{"kind":"send","to":{"members":["eve"]},"topic":"chat"}|hi"#,
        ],
        &[command, r#"1{"kind":"answer","id":1,"verdict":"reply"}|done"#],
        &[command, r#"0{"kind":"cancelCommand","id":1}"#],
        &[
            offer,
            r#"1{"kind":"acceptFile","id":1}"#,
            r#"0{"kind":"chunk","id":1}|hi"#,
            r#"1{"kind":"sync"}"#,
            r#"1{"kind":"stored","id":1}"#,
        ],
        &[offer, r#"1{"kind":"cancelFile","id":1}"#],
        &[r#"0{"kind":"send","to":{"room":"b"},"topic":"chat"}"#, r#"0{"kind":"close"}"#],
    ];
    let step = |line: &&str| line.replace('|', "\0").into_bytes();
    scripts.iter().map(|script| script.iter().map(step).collect()).collect()
}

#[test]
fn the_seeds_are_obeyed() {
    for seed in seeds() {
        let notices = play(&seed);
        assert_eq!(notices.matches(r#""done","error":null"#).count(), seed.len(), "{notices}");
    }
}
