//! Both ends of a local channel, and somebody between them who writes to its memory. A step is a
//! call at one end, a write, or a change to the next offer of a stream. Its first byte says which.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use freshwire_shm::Segment;

use crate::fuzzing::program::{self, Program};
use crate::local::format::capacities;
use crate::local::handshake::{MAX_MESSAGE_BYTES, STREAM, Terms};
use crate::local::link;
use crate::local::sys::Socket;
use crate::{Channel, Driver};

/// Which file, which of its cells in use, which word from there on, and up to eight bytes.
const WRITE: u8 = 0;
/// The same, but the bytes are added to the word.
const ADD: u8 = 1;
/// An offset, and the bytes that the next offer has from there on.
const REWRITE_OFFER: u8 = 2;
const FIRST_DEED: u8 = 3;

const CELL_BYTES: usize = 128;
const PAGE_BYTES: usize = 4096;

pub(super) struct Pair {
    pub(super) programs: [Program; 2],
    /// The far end of each side's socket.
    taps: [Socket; 2],
    /// The segment, and each stream's control area.
    files: Vec<File>,
    rewrite: Option<Vec<u8>>,
    has_forged: bool,
    driver: Driver,
}

impl Pair {
    pub(super) fn new(terms: Terms, clock_lead: i64) -> io::Result<Self> {
        let (options, driver) = (program::options(), Driver::new()?);
        let (created, memory) = Segment::create(capacities(&terms.limits))?;
        let joined = Segment::join(memory.as_fd(), capacities(&terms.limits))?;
        let open = |segment| {
            let (socket, tap) = Socket::pair()?;
            let ends = link::open(Arc::new(socket), segment, terms, clock_lead, &options, &driver)?;
            io::Result::Ok((Program::new(Channel::from_ends(ends, &options)), tap))
        };
        let (first, second) = (open(created)?, open(joined)?);
        let (programs, taps) = ([first.0, second.0], [first.1, second.1]);
        Ok(Self {
            programs,
            taps,
            files: vec![memory.into()],
            rewrite: None,
            has_forged: false,
            driver,
        })
    }

    fn step(&mut self, step: &[u8]) {
        let Some((first, rest)) = step.split_first() else { return };
        let (side, action) = (usize::from(first % 2), first / 2);
        self.has_forged |= action < FIRST_DEED;
        match action {
            WRITE | ADD => self.scribble(action, rest),
            REWRITE_OFFER => self.rewrite = Some(rest.to_vec()),
            _ => self.programs[side].act(action - FIRST_DEED, rest),
        }
        if self.pass_on(side) {
            self.driver.poll();
        }
    }

    /// Most of the memory is never used, so places are counted in the cells that are.
    fn scribble(&self, action: u8, arguments: &[u8]) {
        let [file, cell, word, bytes @ ..] = arguments else { return };
        let file = &self.files[usize::from(*file) % self.files.len()];
        let mut image = vec![0; file.metadata().unwrap().len() as usize];
        file.read_exact_at(&mut image, 0).unwrap();
        let pages = in_use(&image, 0, PAGE_BYTES);
        let cells = pages.flat_map(|page| {
            in_use(&image[..image.len().min(page + PAGE_BYTES)], page, CELL_BYTES)
        });
        let cells: Vec<_> = cells.collect();
        let Some(cell) = cells.get(usize::from(*cell) % cells.len().max(1)) else { return };
        let at = (cell + usize::from(*word) * 8) % image.len();
        let mut value = u64::from_le_bytes(std::array::from_fn(|it| *bytes.get(it).unwrap_or(&0)));
        if action == ADD {
            value = value.wrapping_add(u64::from_le_bytes(*image[at..].first_chunk().unwrap()));
        }
        file.write_all_at(&value.to_le_bytes(), at as u64).unwrap();
    }

    /// Carries a side's socket messages to the other side, and returns whether there was news.
    fn pass_on(&mut self, side: usize) -> bool {
        let (mut buffer, mut has_news) = ([0; MAX_MESSAGE_BYTES], false);
        loop {
            let (mut message, files) = match self.taps[side].receive_files(&mut buffer) {
                Ok(Some((bytes, files))) => (buffer[..bytes].to_vec(), files),
                Ok(None) => return has_news,
                Err(_) => {
                    self.taps[1 - side].hang_up();
                    return true;
                }
            };
            let files: Vec<_> = files.iter().map(AsFd::as_fd).collect();
            if let ([STREAM, ..], [_doorbell, control, ..]) = (&message[..], &files[..]) {
                self.files.push(control.try_clone_to_owned().unwrap().into());
                if let Some([at, bytes @ ..]) = self.rewrite.take().as_deref() {
                    let at = message.len().min(usize::from(*at));
                    message.splice(at..message.len().min(at + bytes.len()), bytes.iter().copied());
                }
            }
            _ = self.taps[1 - side].send_files(&message, &files);
            has_news = true;
        }
    }

    /// Lets the last step have its effects, and returns whether either end saw a breach.
    pub(super) fn settle(&mut self) -> bool {
        self.driver.poll();
        self.programs[1].finish() | self.programs[0].finish()
    }
}

/// The offsets, from `start` on, of the parts of this size that are not all zeros.
fn in_use(image: &[u8], start: usize, size: usize) -> impl Iterator<Item = usize> {
    static ZEROS: [u8; PAGE_BYTES] = [0; PAGE_BYTES];
    let parts = (start..).step_by(size).zip(image[start..].chunks(size));
    parts.filter(|(_, part)| !ZEROS.starts_with(part)).map(|(at, _)| at)
}

fn play(steps: &[Vec<u8>]) -> Pair {
    let mut pair = Pair::new(Terms::of(&program::options()), 0).unwrap();
    steps.iter().for_each(|step| pair.step(step));
    pair
}

/// Neither end panics or leaves its mapping, and only a forgery counts as a breach.
pub fn run(steps: &[Vec<u8>]) {
    let mut pair = play(steps);
    assert!(!pair.settle() || pair.has_forged, "an honest peer was taken for a broken one");
}

/// Every script, with a write that changes nothing before each call.
pub fn seeds() -> Vec<Vec<Vec<u8>>> {
    let seed = |script: program::Script| {
        let mut steps = vec![vec![REWRITE_OFFER * 2, 0, STREAM]];
        for (place, (side, deed, arguments)) in (0..).zip(script) {
            steps.push([&[ADD * 2, 1, place * 3, place], &[0; 8][..]].concat());
            steps.push([&[(FIRST_DEED + deed as u8) * 2 + side], &arguments[..]].concat());
        }
        steps
    };
    program::scripts().into_iter().map(seed).collect()
}

#[test]
fn the_seeds_are_honest_conversations_until_a_write_changes_something() {
    for seed in seeds() {
        let mut pair = play(&seed);
        assert!(!pair.settle() && pair.programs[1].received > 0);
    }
    let mut pair =
        play(&[vec![ADD * 2, 0, 0, 0, 1], vec![(FIRST_DEED + program::Deed::Close as u8) * 2]]);
    assert!(pair.settle(), "the segment's mark was overwritten");
}
