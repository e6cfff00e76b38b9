//! What borrowing, publishing, claiming and releasing one frame cost the processor.

use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use freshwire::stream::{Config, Item, Reader, Writer};
use freshwire_bench::harness;

use super::stream::{config, connect, listen, take_stream};
use super::{MIB, Run, median};

const DRAIN: &str = "drain";
const FORBID_CALLS: &str = "forbid system calls";
const FRAMES_WITHOUT_CALLS: u64 = 1_000_000;
/// Deep enough that two processes which keep up seldom wait for each other.
const STREAMING_DEPTH: usize = 256;

/// The rate of the processor's time-stamp counter, which is its nominal clock rate.
pub fn cycles_per_nano() -> f64 {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction.
    let ticks = || unsafe { std::arch::x86_64::_rdtsc() } as f64;
    #[cfg(not(target_arch = "x86_64"))]
    let ticks = || f64::NAN;
    let (start, first) = (Instant::now(), ticks());
    std::thread::sleep(Duration::from_millis(50));
    (ticks() - first) / start.elapsed().as_nanos() as f64
}

pub fn run(run: &Run) -> Result<()> {
    let cycles_per_nano = cycles_per_nano();
    println!("cycles to publish and consume a frame, at {cycles_per_nano:.2} GHz\n");
    let report = |name: &str, measure: &dyn Fn(&Path) -> Result<f64>| -> Result<()> {
        let rates = (0..run.rounds).map(|_| measure(tempfile::tempdir()?.path()));
        let cycles = 1e9 / median(rates.collect::<Result<_>>()?) * cycles_per_nano;
        println!("{name:<46}{cycles:>6.0}");
        Ok(())
    };
    let one_core = |config: &Config, place: &Path| {
        let mut both = Both::open(config, place)?;
        harness::rate(run.duration, || both.pass_frame())
    };
    report("both on one core", &|place| one_core(&config(MIB), place))?;
    report("both on one core, no validity", &|place| one_core(&Config::new("f", MIB), place))?;
    report("two processes, lossless, time between frames", &|place| streaming(run, place))?;
    run.spawn_partner(FORBID_CALLS, tempfile::tempdir()?.path())?.finish()?;
    println!("{FRAMES_WITHOUT_CALLS} frames passed with every system call forbidden\n");
    Ok(())
}

/// Both ends of a stream.
struct Both(Writer, Reader, u64);

impl Both {
    fn open(config: &Config, place: &Path) -> Result<Self> {
        let listener = listen(place, false)?;
        let writer = connect(place, false)?.open_stream(config)?;
        Ok(Self(writer, take_stream(&mut listener.accept()?)?, 0))
    }

    #[inline]
    fn pass_frame(&mut self) -> Result<()> {
        let Self(writer, reader, time) = self;
        *time += 1;
        let mut buffer = writer.buffer()?;
        buffer[0] = *time as u8;
        writer.publish(buffer, *time)?;
        let Item::Frame(frame) = reader.recv()? else { bail!("a frame is missing") };
        ensure!(frame.data()[0] == *time as u8, "a frame has changed");
        Ok(())
    }
}

fn streaming(run: &Run, place: &Path) -> Result<f64> {
    let listener = listen(place, true)?;
    let partner = run.spawn_partner(DRAIN, place)?;
    let config = Config::new("frames", 4096).lossless(true).depth(STREAMING_DEPTH);
    let (mut writer, mut time) = (listener.accept()?.open_stream(&config)?, 0);
    let rate = harness::rate(run.duration, || {
        time += 1;
        let buffer = writer.buffer()?;
        Ok(writer.publish(buffer, time)?)
    })?;
    drop(writer);
    partner.finish().map(|()| rate)
}

pub fn partner(role: &str, place: &Path) -> Result<()> {
    if role == DRAIN {
        let mut reader = take_stream(&mut connect(place, true)?)?;
        while black_box(reader.recv()).is_ok() {}
        return Ok(());
    }
    ensure!(role == FORBID_CALLS, "no such contender");
    let mut both = Both::open(&config(MIB), place)?;
    both.pass_frame()?;
    allow_only_exit()?;
    let outcome = (0..FRAMES_WITHOUT_CALLS).try_for_each(|_| both.pass_frame());
    // SAFETY: it ends the process at once, with the one call that is still allowed.
    unsafe { libc::_exit(outcome.is_err().into()) }
}

/// From now on, any other system call of this thread kills the process.
fn allow_only_exit() -> Result<()> {
    use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W, sock_filter};
    let step = |code: u32, k, jf| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        step(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        step(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_exit_group as u32, 1),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
        step(BPF_RET | BPF_K, libc::SECCOMP_RET_KILL_PROCESS, 0),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true)?;
    // SAFETY: the kernel copies the program, which is valid for this call.
    let status = unsafe { libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &program) };
    ensure!(status == 0, "cannot install a filter: {}", std::io::Error::last_os_error());
    Ok(())
}
