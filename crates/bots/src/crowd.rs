//! The bots' members, and the one loop that serves them all.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::task::{self, Poll, Waker};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use freshwire::{Driver, Options, WaitSet};
use freshwire_world::{Audience, Error, Map, Member, Object, Update};

use crate::referee::{Cut, Referee, TEAM_SIZE};
use crate::stamp::{Note, Stamp};
use crate::walk::{Ground, Walker};
use crate::{Figures, Plan, Tally, Verdict, sys};

/// Each holds a thread until it is connected.
const MAX_JOINING: usize = 32;
const EVENT_INTERVAL: Duration = Duration::from_secs(2);
const AUDIT_INTERVAL: Duration = Duration::from_secs(1);
const LOOK_INTERVAL: Duration = Duration::from_millis(50);
/// A smaller crowd waits for each packet, which gives exact ages. A larger one drives its channels
/// itself, and looks every [`MIN_SLEEP`], which takes far less CPU.
const LARGE_CROWD: usize = 200;
/// Moves that are due this close together share one waking.
const MIN_SLEEP: Duration = Duration::from_micros(500);
/// A crowd that is short of CPU must still take turns between moving and receiving.
const MAX_MOVES_AT_ONCE: u64 = 256;
const CLOSE_TIME: Duration = Duration::from_millis(500);

/// Bots that are logged in. They do nothing, not even reconnect, between calls.
pub struct Crowd {
    plan: Plan,
    run: u32,
    began: Instant,
    bots: Vec<Bot>,
    waits: WaitSet,
    driver: Option<Driver>,
    last_look: Instant,
    ground: Ground,
    referee: Referee,
    tally: Tally,
    payload: Vec<u8>,
}

struct Bot {
    member: Member,
    waker: Waker,
    walker: Walker,
    /// The `Synced`s that it waits for before it is part of the world.
    syncs_due: u8,
    next_event: Duration,
    next_audit: Duration,
    /// Sent and received on its present connection, as far as they are in the tally.
    counted_bytes: (u64, u64),
}

impl Crowd {
    /// Returns once every bot is logged in and synced.
    pub fn join(plan: Plan) -> Result<Self> {
        sys::raise_file_limit();
        let (map, seed) = (scout(&plan)?, RandomState::new().hash_one(0));
        let mut crowd = Self {
            run: seed as u32,
            began: Instant::now(),
            bots: Vec::new(),
            waits: WaitSet::new(),
            driver: (plan.count >= LARGE_CROWD).then(Driver::new).transpose()?,
            last_look: Instant::now(),
            ground: Ground::new(&map, plan.walk, plan.move_interval, seed)?,
            referee: Referee::new(map, plan.patience),
            tally: Tally::default(),
            payload: vec![0; plan.payload_bytes],
            plan,
        };
        let (mut joining, mut progress) = (Vec::new(), Instant::now());
        while crowd.bots.len() < crowd.plan.count || !joining.is_empty() {
            while crowd.bots.len() < crowd.plan.count && joining.len() < MAX_JOINING {
                joining.push(crowd.bots.len());
                crowd.add_bot()?;
            }
            crowd.receive(LOOK_INTERVAL)?;
            let before = joining.len();
            joining.retain(|&bot| crowd.referee.is_away(bot));
            if joining.len() < before {
                progress = Instant::now();
            }
            if progress.elapsed() > 2 * crowd.plan.timeout {
                return Err(Error::TimedOut).context(format!("bot {} is not synced", joining[0]));
            }
        }
        Ok(crowd)
    }

    fn add_bot(&mut self) -> Result<()> {
        let (bot, Plan { targets, .. }) = (self.bots.len(), &self.plan);
        let walker = self.ground.place(bot);
        Stamp { run: self.run, bot: bot as u32, step: 0, micros: 0 }.write(&mut self.payload);
        let target = |rank: usize| &targets[(bot + rank) % targets.len()];
        let builder = Member::builder(target(0), &self.name_of(bot));
        let builder = (1..targets.len()).map(target).fold(builder, |b, other| b.fallback(other));
        let builder = builder.at(walker.position).payload(&self.payload).path(self.plan.path);
        let options = self.driver.iter().fold(self.plan.options.clone(), Options::driver);
        let member = builder.options(options).timeout(self.plan.timeout).start()?;

        let waker = self.waits.waker(bot);
        waker.wake_by_ref();
        self.referee.add_bot(walker.position);
        let (syncs_due, next_event, next_audit) = Default::default();
        self.bots.push(Bot {
            member,
            waker,
            walker,
            syncs_due,
            next_event,
            next_audit,
            counted_bytes: (0, 0),
        });
        Ok(())
    }

    fn name_of(&self, bot: usize) -> String {
        format!("bot-{bot}-{:06x}", self.run >> 8)
    }

    fn team_name_of(&self, bot: usize) -> String {
        format!("bots-{}-{:08x}", bot / TEAM_SIZE, self.run)
    }

    /// Has the bots move for `duration`, or until `is_stopped`. Their moves are spread evenly over
    /// the interval, as those of independent clients would be.
    pub fn walk(&mut self, duration: Duration, is_stopped: impl Fn() -> bool) -> Result<Figures> {
        let (count, interval) = (self.bots.len() as u64, self.plan.move_interval);
        (0..self.bots.len()).for_each(|bot| self.count_bytes(bot));
        self.tally = Tally::default();
        let (start, cpu, gap) =
            (Instant::now(), sys::cpu_time(), interval.as_secs_f64() / count as f64);
        let mut next = 0;
        while start.elapsed() < duration && !is_stopped() {
            let due = (start.elapsed().as_secs_f64() / gap) as u64 + 1;
            next += (due - next) / (2 * count) * count; // whole rounds that came too late
            let last = due.min(next + MAX_MOVES_AT_ONCE);
            (next..last).try_for_each(|turn| self.act((turn % count) as usize))?;
            next = last;
            let wait = Duration::from_secs_f64(next as f64 * gap)
                .min(duration)
                .saturating_sub(start.elapsed());
            self.receive(if next < due {
                Duration::ZERO
            } else {
                wait.clamp(MIN_SLEEP, LOOK_INTERVAL)
            })?;
        }
        let (time, cpu) = (start.elapsed(), sys::cpu_time() - cpu);
        (0..self.bots.len()).for_each(|bot| self.count_bytes(bot));
        Ok(self.tally.figures(self.bots.len(), interval, time, cpu))
    }

    /// Has the bots stand still until every view is right, or patience ends.
    pub fn settle(&mut self) -> Result<Verdict> {
        (0..self.bots.len()).try_for_each(|bot| self.send_event(bot))?;
        let deadline = Instant::now() + self.plan.patience;
        while !self.referee.is_settled() && Instant::now() < deadline {
            let next_look = Instant::now() + LOOK_INTERVAL;
            while let Some(left) = next_look.checked_duration_since(Instant::now()) {
                self.receive(left)?;
            }
        }
        Ok(self.referee.verdict(self.began.elapsed()))
    }

    /// Logs the bots out. Call [`freshwire::shutdown`] before the process ends.
    pub fn leave(self) {
        drop(self.bots);
        self.driver.inspect(|driver| driver.run_for(CLOSE_TIME));
    }

    fn act(&mut self, number: usize) -> Result<()> {
        let (bot, now) = (&mut self.bots[number], self.began.elapsed());
        self.ground.step(&mut bot.walker);
        let (step, viewers) = self.referee.moved(number, bot.walker.position);
        let micros = now.as_micros() as u32;
        Stamp { run: self.run, bot: number as u32, step, micros }.write(&mut self.payload);
        let moved = bot.member.move_with(bot.walker.position, &self.payload);
        moved.with_context(|| format!("bot {number} cannot move"))?;
        self.tally.moved(viewers);

        let phase = number as f64 / self.plan.count as f64;
        let is_event_due = is_due(&mut bot.next_event, EVENT_INTERVAL, phase, now);
        if is_due(&mut bot.next_audit, AUDIT_INTERVAL, phase, now) {
            let lag = AUDIT_INTERVAL.div_duration_f64(self.plan.move_interval).ceil() as u32;
            self.referee.audit(number, lag, now);
            self.count_bytes(number);
        }
        if is_event_due { self.send_event(number) } else { Ok(()) }
    }

    fn send_event(&mut self, bot: usize) -> Result<()> {
        if !self.plan.has_events {
            return Ok(());
        }
        let (note, team) = (self.referee.next_note(bot), Audience::group(self.team_name_of(bot)));
        match self.bots[bot].member.try_send(team, "bot", note.to_bytes()) {
            Ok(()) => self.referee.sent(note, self.began.elapsed()),
            Err(Error::Disconnected | Error::Full) => {}
            Err(error) => return Err(error).context(format!("bot {bot} cannot send an event")),
        }
        Ok(())
    }

    fn count_bytes(&mut self, bot: usize) {
        let Bot { member, counted_bytes, .. } = &mut self.bots[bot];
        let Some(stats) = member.stats() else { return };
        self.tally.bytes_sent += stats.bytes_sent.saturating_sub(counted_bytes.0);
        self.tally.bytes_received += stats.bytes_received.saturating_sub(counted_bytes.1);
        *counted_bytes = (stats.bytes_sent, stats.bytes_received);
    }

    /// Waits up to `timeout` for news, and takes all that there is.
    fn receive(&mut self, timeout: Duration) -> Result<()> {
        if let Some(driver) = &self.driver {
            std::thread::sleep(MIN_SLEEP.saturating_sub(self.last_look.elapsed()).min(timeout));
            self.last_look = Instant::now();
            driver.poll();
        }
        let timeout = if self.driver.is_some() { Duration::ZERO } else { timeout };
        for bot in self.waits.wait_timeout(timeout) {
            let waker = self.bots[bot].waker.clone();
            let mut context = task::Context::from_waker(&waker);
            let now = self.began.elapsed();
            while let Poll::Ready(update) = self.bots[bot].member.poll_recv(&mut context) {
                let taken =
                    update.map_err(Into::into).and_then(|update| self.take(bot, update, now));
                taken.with_context(|| format!("bot {bot} cannot go on"))?;
            }
        }
        Ok(())
    }

    #[inline]
    fn take(&mut self, bot: usize, update: Update, now: Duration) -> Result<()> {
        let (run, count) = (self.run, self.bots.len());
        let stamp_of = |object: &Object| {
            Stamp::read(object.payload())
                .filter(|stamp| stamp.run == run && (stamp.bot as usize) < count)
        };
        let referee = &mut self.referee;
        match update {
            Update::Changed(object) => {
                if let Some(stamp) = stamp_of(&object)
                    && referee.changed(bot, stamp.bot, stamp.step, now)
                {
                    self.tally.arrived(stamp.age(now));
                }
            }
            Update::Entered(object) => {
                stamp_of(&object).inspect(|stamp| referee.entered(bot, stamp.bot, stamp.step, now));
            }
            Update::Left(object) => {
                _ = stamp_of(&object).inspect(|stamp| referee.left(bot, stamp.bot, now))
            }
            Update::Event(event) => {
                let is_ours = |note: &Note| event.sender() == Some(&self.name_of(note.bot));
                if let Some(note) = Note::read(event.data()).filter(is_ours) {
                    self.referee.heard(bot, note, now);
                }
            }
            Update::Connected => {
                let team = self.team_name_of(bot);
                let Bot { member, syncs_due, counted_bytes, .. } = &mut self.bots[bot];
                member.join_group(&team)?;
                // The login's own `Synced` may come before the hub knows of the group.
                (*syncs_due, *counted_bytes) = (1 + u8::from(member.sync().is_ok()), (0, 0));
            }
            Update::Synced => {
                self.bots[bot].syncs_due = self.bots[bot].syncs_due.saturating_sub(1);
                if self.bots[bot].syncs_due == 0 {
                    referee.restored(bot, Cut::Disconnected, false, now);
                }
            }
            Update::Disconnected => referee.cut_off(bot, Cut::Disconnected, now),
            Update::Unreachable => referee.cut_off(bot, Cut::Unreachable, now),
            Update::Reachable => referee.restored(bot, Cut::Unreachable, false, now),
            Update::Isolated => referee.cut_off(bot, Cut::Isolated, now),
            Update::Rejoined { missed_events, .. } => {
                referee.restored(bot, Cut::Isolated, missed_events, now)
            }
            Update::Refused(refusal) => bail!(refusal),
            _ => {}
        }
        Ok(())
    }
}

/// Whether a chore that comes every `interval`, at the bot's own `phase` of it, is due.
fn is_due(next: &mut Duration, interval: Duration, phase: f64, now: Duration) -> bool {
    if next.is_zero() {
        *next = now + interval.mul_f64(phase);
    }
    let is_due = now >= *next;
    if is_due {
        *next = now + interval;
    }
    is_due
}

/// Fetches the map through every ticket, so that falling back cannot hide a bad one.
fn scout(plan: &Plan) -> Result<Arc<Map>> {
    let mut maps = Vec::new();
    for (target, number) in plan.targets.iter().zip(1..) {
        let name = format!("scout-{:016x}", RandomState::new().hash_one(0));
        let scout =
            Member::builder(target, &name).observer(true).path(plan.path).timeout(plan.timeout);
        let scout = scout.options(plan.options.clone());
        maps.extend(
            scout.join().with_context(|| format!("cannot join through ticket {number}"))?.map(),
        );
        ensure!(
            maps.first() == maps.last(),
            "tickets 1 and {number} lead to different maps; give tickets of one world"
        );
    }
    maps.pop().context("the bots need a ticket")
}
