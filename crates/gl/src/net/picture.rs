//! The receiving side of a picture, with the barrier at the swap.

use std::collections::VecDeque;
use std::time::Duration;
use std::{fmt, io};

use freshwire::{AcceptError, Listener, WaitSet};
use thiserror::Error;

use super::program::{Ending, Program};
use super::{Canvas, ProgramStats};

/// The longest that a frame waits for a program that keeps sending and never swaps.
const MAX_BARRIER_WAIT: Duration = Duration::from_secs(10);

/// What happened to a picture.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// A program connected.
    #[non_exhaustive]
    Joined {
        /// Its number. They count from 1.
        program: u64,
    },
    /// A picture was presented.
    #[non_exhaustive]
    Shown {
        /// No program has swapped since the last: holes were repaired, or a program has left.
        is_replay: bool,
    },
    /// A program is gone, and all its frames were shown.
    #[non_exhaustive]
    Left {
        /// Its number.
        program: u64,
        /// How much of its drawing was shown.
        stats: ProgramStats,
        /// Why, unless it finished.
        failure: Option<String>,
    },
}

/// Why a picture cannot go on.
#[derive(Debug, Error)]
#[non_exhaustive]
pub enum PictureError {
    /// The listener has failed.
    #[error(transparent)]
    Accept(#[from] AcceptError),
    /// The canvas could not present.
    #[error(transparent)]
    Present(io::Error),
}

/// One picture, drawn by every [`Painter`](crate::Painter) that connects to its listener.
///
/// The swap is a barrier: a picture is shown when every program's next frame has come. A program
/// that is silent for a quarter of a second is not waited for, and its last frame stays in the
/// picture until it swaps again or leaves.
pub struct Picture {
    listener: Listener,
    ready: WaitSet,
    programs: Vec<Program>,
    joined: u64,
    /// How many programs the next picture needs.
    quorum: usize,
    /// Since when a frame has waited at the barrier.
    waiting_since: Option<Duration>,
    /// Whether the canvas shows a program that has left.
    has_leftovers: bool,
    news: VecDeque<Activity>,
}

impl Picture {
    /// Serves a listener of [`SERVICE_TYPE`](crate::SERVICE_TYPE).
    pub fn new(mut listener: Listener) -> Self {
        let ready = WaitSet::new();
        ready.insert(0, &mut listener);
        Self {
            listener,
            ready,
            programs: Vec::new(),
            joined: 0,
            quorum: 1,
            waiting_since: None,
            has_leftovers: false,
            news: VecDeque::new(),
        }
    }

    /// Holds the first picture back until this many programs have sent a frame, so that they start
    /// in step. The default is 1.
    pub fn start_with(mut self, programs: usize) -> Self {
        self.quorum = programs.max(1);
        self
    }

    /// How much of each present program's drawing was shown, by its number.
    pub fn stats(&self) -> impl Iterator<Item = (u64, ProgramStats)> {
        self.programs.iter().map(|program| (program.number, program.stats))
    }

    /// Serves the programs and draws on `canvas` until there is news, or `timeout` has passed.
    ///
    /// # Errors
    /// If the listener or the canvas fails. A program's failure is only news.
    pub fn show(
        &mut self,
        canvas: &mut impl Canvas,
        timeout: Duration,
    ) -> Result<Option<Activity>, PictureError> {
        let deadline = freshwire::now().saturating_add(timeout);
        while self.news.is_empty() {
            let now = freshwire::now();
            self.admit()?;
            self.programs.iter_mut().for_each(|program| program.read(now));
            self.dismiss(canvas);
            let opens = self.barrier_opens(now);
            if opens.map_or_else(|| self.is_out_of_date(), |opens| opens <= now) {
                self.draw(canvas)?;
            } else if now >= deadline {
                break;
            } else if self.news.is_empty() {
                let repairs = self.programs.iter().filter_map(Program::repair_due);
                let wake = repairs.chain(opens).fold(deadline, Duration::min);
                self.wait(wake - now.min(wake));
            }
        }
        Ok(self.news.pop_front())
    }

    /// A program that is not being read would wake the set at once, so it sits this wait out.
    fn wait(&mut self, timeout: Duration) {
        for program in self.programs.iter_mut().filter(|program| !program.is_read()) {
            self.ready.remove(&mut program.channel);
        }
        self.ready.wait_timeout(timeout);
        for program in self.programs.iter_mut().filter(|program| !program.is_read()) {
            self.ready.insert(program.number as usize, &mut program.channel);
        }
    }

    fn admit(&mut self) -> Result<(), AcceptError> {
        while let Some(mut channel) = self.listener.try_accept()? {
            self.joined += 1;
            self.ready.insert(self.joined as usize, &mut channel);
            self.programs.push(Program::new(self.joined, channel));
            self.news.push_back(Activity::Joined { program: self.joined });
        }
        Ok(())
    }

    fn dismiss(&mut self, canvas: &mut impl Canvas) {
        // One that dies before the start must not count towards it.
        let has_started = self.quorum == 1;
        let is_done = |program: &mut Program| {
            program.ending.is_some() && !(has_started && program.has_frame())
        };
        for gone in self.programs.extract_if(.., is_done) {
            canvas.forget(gone.number);
            self.has_leftovers |= gone.is_in_picture();
            let failure = gone.ending.and_then(|ending| match ending {
                Ending::Closed(closed) => (!closed.is_clean()).then(|| closed.reason().to_string()),
                Ending::Refused(why) => Some(why),
            });
            self.news.push_back(Activity::Left {
                program: gone.number,
                stats: gone.stats,
                failure,
            });
        }
    }

    /// When the frames that wait are to be shown, if no more come.
    fn barrier_opens(&mut self, now: Duration) -> Option<Duration> {
        if self.programs.iter().filter(|program| program.has_frame()).count() < self.quorum {
            self.waiting_since = None;
            return None;
        }
        let latest = *self.waiting_since.get_or_insert(now) + MAX_BARRIER_WAIT;
        let awaited = self.programs.iter().filter_map(Program::awaited_until);
        Some(awaited.max().unwrap_or(now).min(latest))
    }

    /// The last program's last picture stays on show.
    fn is_out_of_date(&self) -> bool {
        self.programs.iter().any(Program::is_repaired)
            || (self.has_leftovers && self.programs.iter().any(Program::is_in_picture))
    }

    fn draw(&mut self, canvas: &mut impl Canvas) -> Result<(), PictureError> {
        let is_replay = !self.programs.iter().any(Program::has_frame);
        let before: Vec<_> = self.programs.iter().map(|program| program.stats.frames).collect();
        self.programs.iter_mut().for_each(|program| program.play(canvas));
        canvas.present().map_err(PictureError::Present)?;
        self.programs.iter_mut().zip(before).for_each(|(program, frames)| program.report(frames));
        (self.quorum, self.waiting_since, self.has_leftovers) = (1, None, false);
        self.news.push_back(Activity::Shown { is_replay });
        Ok(())
    }
}

impl fmt::Debug for Picture {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Picture").field("programs", &self.programs.len()).finish_non_exhaustive()
    }
}
