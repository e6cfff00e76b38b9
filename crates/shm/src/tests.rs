//! The queue in real shared memory: against a model, at its capacity, and scribbled on.

use std::collections::VecDeque;
use std::fs::File;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;

use crate::*;

const CAPACITY: Capacity = Capacity { records: 300, bytes: 200_000, body_bytes: 60_000 };

struct Rig {
    producer: Producer<()>,
    consumer: Consumer,
    memory: File,
    ends: [Segment; 2],
}

impl Rig {
    fn new(capacity: Capacity) -> Self {
        let (creator, memory) = Segment::create([capacity; QUEUES]).unwrap();
        let joiner = Segment::join(memory.as_fd(), [capacity; QUEUES]).unwrap();
        let (producer, consumer) = (creator.producer(0), joiner.consumer(0));
        Self { producer, consumer, memory: memory.into(), ends: [creator, joiner] }
    }

    /// Replaces the record at `position`, or appends.
    fn write(&mut self, position: Option<u64>, body: &[u8]) -> Result<bool, Corrupt> {
        if self.producer.should_reclaim(body.len()) {
            self.producer.reclaim(|_, ()| ())?;
        }
        let (data, suffix) = body.split_at(body.len() * 2 / 3);
        let draft = Draft { header: Header::default(), data, suffix };
        match position {
            Some(position) => Ok(self.producer.replace(position, &draft)?.is_some()),
            None => self.producer.append(&draft, true, ()).map(|()| true),
        }
    }

    fn read(&mut self) -> Result<Option<Vec<u8>>, Corrupt> {
        let Some(taken) = self.consumer.take()? else { return Ok(None) };
        let mut body = Vec::new();
        taken.read_body(&mut body)?;
        taken.finish()?;
        Ok(Some(body))
    }

    fn touched_bytes(&self) -> u64 {
        self.memory.metadata().unwrap().blocks() * 512
    }
}

/// Bodies are cut from here, so no two are alike.
fn noise() -> Vec<u8> {
    let mut noise = vec![0; 2 * CAPACITY.body_bytes];
    Pcg64::seed_from_u64(0).fill(&mut noise[..]);
    noise
}

fn random_body<'a>(rng: &mut Pcg64, noise: &'a [u8], room: usize) -> &'a [u8] {
    let most = [INLINE_BYTES + 2, 400, 400, CAPACITY.body_bytes][rng.random_range(0..4)];
    &noise[rng.random_range(0..CAPACITY.body_bytes)..][..rng.random_range(0..=most).min(room)]
}

#[test]
fn a_queue_kept_full_of_mixed_sizes_matches_its_model_and_never_lacks_memory() {
    let noise = noise();
    for seed in 0..8 {
        let (mut rng, mut rig) = (Pcg64::seed_from_u64(seed), Rig::new(CAPACITY));
        let (mut model, mut room) = (VecDeque::<&[u8]>::new(), CAPACITY.bytes);
        for _ in 0..10_000 {
            let tail = rig.consumer.taken();
            match rng.random_range(0..10) {
                0..3 if model.len() < CAPACITY.records => {
                    let body = random_body(&mut rng, &noise, room);
                    assert_eq!(rig.write(None, body), Ok(true), "seed {seed}");
                    room -= body.len();
                    model.push_back(body);
                }
                3..7 if !model.is_empty() => {
                    let index = rng.random_range(0..model.len());
                    room += model[index].len();
                    model[index] = random_body(&mut rng, &noise, room);
                    room -= model[index].len();
                    let replaced = rig.write(Some(tail + index as u64), model[index]);
                    assert_eq!(replaced, Ok(true), "seed {seed}");
                }
                7 => assert_eq!(rig.write(Some(tail.wrapping_sub(1)), b"late"), Ok(false)),
                _ if seed % 2 == 0 || rng.random() => {
                    let expected = model.pop_front().inspect(|body| room += body.len());
                    assert!(rig.read().unwrap().as_deref() == expected, "seed {seed}");
                }
                _ => {}
            }
        }
    }
}

#[test]
fn a_reader_that_keeps_up_touches_a_few_pages() {
    let mut rig = Rig::new(Capacity { records: 1 << 20, bytes: 1 << 27, body_bytes: 1 << 24 });
    for round in 0..50_000 {
        rig.write(None, &[1; 76]).unwrap();
        rig.write(Some(round), &[2; 200]).unwrap();
        assert_eq!(rig.read().unwrap().unwrap(), [2; 200]);
    }
    // Unless the system gives shared memory huge pages, in which case the heap's is the second.
    let first_page = Rig::new(CAPACITY).touched_bytes();
    assert!(rig.touched_bytes() <= (128 << 10).max(2 * first_page), "{}", rig.touched_bytes());
}

#[test]
fn scribbles_give_an_error_or_garbage_but_never_a_crash_or_a_hang() {
    let (noise, mut noticed) = (noise(), 0);
    let small = Capacity { records: 64, bytes: 64 * 500, body_bytes: 500 };
    for seed in 0..400 {
        let (mut rng, mut rig) = (Pcg64::seed_from_u64(seed), Rig::new(small));
        // The boards and the first queue.
        let words = rig.memory.metadata().unwrap().len() / (2 * QUEUES as u64) / 8;
        let mut step = |_| {
            let garbage = rng.random::<u64>() >> rng.random_range(0..64);
            let word = rng.random_range(0..words) & !0b1110;
            rig.memory.write_at(&garbage.to_le_bytes(), word * 8)?;
            Ok::<_, std::io::Error>((|| {
                while rig.producer.head() - rig.consumer.taken().min(rig.producer.head()) < 40 {
                    rig.write(None, random_body(&mut rng, &noise, small.body_bytes))?;
                }
                rig.write(Some(rig.producer.head() - 1), b"newer")?;
                rig.read().map(drop)
            })())
        };
        noticed += usize::from((0..100).any(|round| step(round).unwrap().is_err()));
    }
    // Many scribbles hit unused memory. This only shows that the checks were reached.
    assert!(noticed > 100, "{noticed}");
}

#[test]
fn memory_of_another_size_or_without_seals_is_refused() {
    let rig = Rig::new(CAPACITY);
    assert!(rig.memory.set_len(0).is_err(), "it could shrink under the peer");
    let larger = Capacity { records: 3000, ..CAPACITY };
    assert!(Segment::join(rig.memory.as_fd(), [larger; QUEUES]).is_err());

    let unsealed =
        File::from(rustix::fs::memfd_create("", rustix::fs::MemfdFlags::CLOEXEC).unwrap());
    unsealed.set_len(rig.memory.metadata().unwrap().len()).unwrap();
    let error = Segment::join(unsealed.as_fd(), [CAPACITY; QUEUES]).err().unwrap();
    assert!(error.to_string().contains("not sealed"), "{error}");
}

/// Each burst is long enough for the ringer to stop fencing, and the next waits for the sleeper.
#[test]
fn a_sleeper_is_woken_after_the_ringer_has_relaxed() {
    const BURST: u64 = 1100;
    const BURSTS: u64 = 300;
    let Rig { ends: [creator, joiner], .. } = Rig::new(CAPACITY);
    let (mut ringer, bell) = (creator.ringer(0, has_heavy_barrier()), joiner.bell(0));
    let (sent, seen) = (AtomicU64::new(0), AtomicU64::new(0));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for burst in 1..=BURSTS {
                assert!((0..BURST).all(|_| !ringer.ring()));
                sent.store(burst, Relaxed);
                assert!(!ringer.ring());
                while seen.load(Relaxed) < burst {
                    std::thread::sleep(std::time::Duration::from_micros(10));
                }
            }
        });
        while seen.load(Relaxed) < BURSTS {
            let armed = bell.arm(Waiter::Sleeper);
            if sent.load(Relaxed) == seen.load(Relaxed) {
                bell.sleep(armed, None);
            } else {
                seen.fetch_add(1, Relaxed);
                std::thread::sleep(std::time::Duration::from_micros(seen.load(Relaxed)));
            }
        }
    });
}
