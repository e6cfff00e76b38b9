//! Checks one program's calls, and passes on those that the driver should see.
//!
//! Display lists are kept and run here, not in the driver, so that what a list does meets the same
//! checks and limits as a direct call.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use thiserror::Error;

use super::ScreenError;
use super::textures::Textures;
use crate::Unit;
use crate::call::GlCall;
use crate::call::enums::*;
use crate::call::value::DecodeError;

pub(super) const MAX_LISTS: usize = 1 << 20;
pub(super) const MAX_LIST_BYTES: usize = 256 << 20;
/// OpenGL's own least limit. As there, a call that goes deeper does nothing.
pub(super) const MAX_LIST_DEPTH: usize = 64;
/// A few lists that call each other twice would otherwise run for years.
const MAX_LIST_WORK_BYTES: usize = 256 << 20;
/// What running a list counts as, beyond its bytes.
const LIST_CALL_BYTES: usize = 256;
/// A few bytes can fill the whole picture, so no limit on sizes bounds a frame's time.
pub(super) const MAX_FRAME_TIME: Duration = Duration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Error)]
pub(super) enum ReplayError {
    #[error("a call is cut short or has too many values; write calls with `Painter::call`")]
    Damaged,
    #[error("there is no call number {0}; use one release on both sides")]
    UnknownCall(u8),
    #[error("{0} has an enum, a count or a size that is not allowed")]
    Invalid(String),
    #[error("the program has more than {0} {1}; delete those that it no longer needs")]
    TooMuch(usize, &'static str),
    #[error(
        "display lists ran more than {} MiB of calls in one frame; see whether they recurse",
        MAX_LIST_WORK_BYTES >> 20
    )]
    Runaway,
    #[error("a frame took over {} s to draw; draw less, or swap more often", MAX_FRAME_TIME.as_secs())]
    TooSlow,
    #[error(transparent)]
    Screen(#[from] ScreenError),
}

/// One OpenGL context.
pub(super) trait Target {
    fn call(&mut self, call: GlCall);
    fn draw(&mut self, unit: &Unit);
    fn integer(&mut self, name: u32) -> u32;
    fn resize(&mut self, size: (u32, u32)) -> Result<(), ScreenError>;
    fn reset(&mut self) -> Result<(), ScreenError>;
    /// How long this program's frame has been drawn for.
    fn frame_time(&self) -> Duration;
}

/// A list between `glNewList` and `glEndList`.
struct OpenList {
    name: u32,
    also_runs: bool,
    bytes: Vec<u8>,
}

#[derive(Default)]
pub(super) struct Replayer {
    lists: BTreeMap<u32, Rc<[u8]>>,
    open_list: Option<OpenList>,
    list_bytes: usize,
    list_base: u32,
    list_work_bytes: usize,
    /// Counts round and round.
    calls: u8,
    textures: Textures,
    size: Option<(u32, u32)>,
    is_in_primitive: bool,
    leads_picture: bool,
}

impl Replayer {
    pub(super) fn is_in_primitive(&self) -> bool {
        self.is_in_primitive
    }

    /// Only the program that leads the picture may size and clear it.
    pub(super) fn begin_frame(
        &mut self,
        target: &mut impl Target,
        leads_picture: bool,
    ) -> Result<(), ReplayError> {
        self.leads_picture = leads_picture;
        self.list_work_bytes = 0;
        if !self.is_in_primitive {
            // A checkpoint may have changed it.
            self.list_base = target.integer(LIST_BASE);
        }
        self.fit_picture(target)
    }

    fn fit_picture(&self, target: &mut impl Target) -> Result<(), ReplayError> {
        match self.size {
            Some(size) if self.leads_picture => Ok(target.resize(size)?),
            _ => Ok(()),
        }
    }

    pub(super) fn draw(
        &mut self,
        target: &mut impl Target,
        unit: &Unit,
    ) -> Result<(), ReplayError> {
        if !self.is_in_primitive {
            target.draw(unit);
        }
        check_time(target)
    }

    pub(super) fn state(
        &mut self,
        target: &mut impl Target,
        mut bytes: &[u8],
    ) -> Result<(), ReplayError> {
        while !bytes.is_empty() {
            let call = decode(&mut bytes)?;
            if !call.is_valid() {
                return Err(ReplayError::Invalid(call.describe()));
            }
            if let Some(list) = self.open_list.as_mut().filter(|_| call.fits_in_list()) {
                call.encode(&mut list.bytes);
                if self.list_bytes + list.bytes.len() > MAX_LIST_BYTES {
                    return Err(ReplayError::TooMuch(MAX_LIST_BYTES >> 20, "MiB of display lists"));
                } else if !list.also_runs {
                    continue;
                }
            }
            self.run(target, call, 0)?;
        }
        Ok(())
    }

    /// A call that OpenGL would answer with an error does nothing, as there.
    fn run(
        &mut self,
        target: &mut impl Target,
        call: GlCall,
        depth: usize,
    ) -> Result<(), ReplayError> {
        // Vertices are most of the calls, and too cheap to read the clock for each.
        self.calls = self.calls.wrapping_add(1);
        if !call.fits_in_primitive() || self.calls == 0 {
            check_time(target)?;
        }
        match call {
            GlCall::Reset() => {
                if self.is_in_primitive {
                    target.call(GlCall::End());
                }
                let Self { leads_picture, list_work_bytes, .. } = *self;
                *self = Self { leads_picture, list_work_bytes, ..Self::default() };
                target.reset()?;
            }
            _ if self.is_in_primitive && !call.fits_in_primitive() => {}
            GlCall::Vertex3f(..) | GlCall::Vertex4f(..) | GlCall::End()
                if !self.is_in_primitive => {}
            GlCall::Begin(_) | GlCall::End() => {
                self.is_in_primitive = !self.is_in_primitive;
                target.call(call);
            }
            GlCall::Clear(_) if !self.leads_picture => {}
            GlCall::Resize(width, height) => {
                let is_first = self.size.replace((width, height)).is_none();
                self.fit_picture(target)?;
                if is_first {
                    target.call(GlCall::Viewport(0, 0, width as i32, height as i32));
                    target.call(GlCall::Scissor(0, 0, width as i32, height as i32));
                }
            }
            GlCall::NewList(name, mode) => {
                let also_runs = mode == COMPILE_AND_EXECUTE;
                self.open_list.get_or_insert(OpenList { name, also_runs, bytes: Vec::new() });
            }
            GlCall::EndList() => self.end_list()?,
            GlCall::DeleteLists(first, count) => self.delete_lists(first, count),
            GlCall::CallList(name) => self.call_list(target, name, depth)?,
            GlCall::CallListAt(offset) => {
                self.call_list(target, self.list_base.wrapping_add(offset), depth)?;
            }
            GlCall::ListBase(_) | GlCall::PopAttrib() => {
                target.call(call);
                self.list_base = target.integer(LIST_BASE);
            }
            _ => {
                if self.textures.admit(target, call)? {
                    target.call(call);
                }
            }
        }
        Ok(())
    }

    fn end_list(&mut self) -> Result<(), ReplayError> {
        let Some(OpenList { name, bytes, .. }) = self.open_list.take() else { return Ok(()) };
        self.list_bytes += bytes.len();
        self.list_bytes -= self.lists.insert(name, bytes.into()).map_or(0, |old| old.len());
        match self.lists.len() {
            ..=MAX_LISTS => Ok(()),
            _ => Err(ReplayError::TooMuch(MAX_LISTS, "display lists")),
        }
    }

    fn delete_lists(&mut self, first: u32, count: u32) {
        while let Some((&name, list)) = self.lists.range(first..).next()
            && name - first < count
        {
            self.list_bytes -= list.len();
            self.lists.remove(&name);
        }
    }

    fn call_list(
        &mut self,
        target: &mut impl Target,
        name: u32,
        depth: usize,
    ) -> Result<(), ReplayError> {
        let Some(list) = self.lists.get(&name).filter(|_| depth < MAX_LIST_DEPTH).cloned() else {
            return Ok(());
        };
        self.list_work_bytes += LIST_CALL_BYTES + list.len();
        if self.list_work_bytes > MAX_LIST_WORK_BYTES {
            return Err(ReplayError::Runaway);
        }
        let mut bytes = &*list;
        while !bytes.is_empty() {
            self.run(target, decode(&mut bytes)?, depth + 1)?;
        }
        Ok(())
    }
}

fn check_time(target: &impl Target) -> Result<(), ReplayError> {
    if target.frame_time() > MAX_FRAME_TIME { Err(ReplayError::TooSlow) } else { Ok(()) }
}

fn decode<'a>(bytes: &mut &'a [u8]) -> Result<GlCall<'a>, ReplayError> {
    GlCall::decode(bytes).map_err(|error| match error {
        DecodeError::UnknownCall(opcode) => ReplayError::UnknownCall(opcode),
        DecodeError::Incomplete | DecodeError::TooLong(_) => ReplayError::Damaged,
    })
}
