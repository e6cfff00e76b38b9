//! The benchmark's calls to Linux.

use std::fs::{self, File};
use std::net::Ipv4Addr;
use std::os::fd::AsFd;
use std::process::{Child, Command, Stdio};
use std::time::Duration;
use std::{io, panic, thread};

use anyhow::{Context, Result};
use links_workload::until;
use nix::sched::{CloneFlags, setns, unshare};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use tun_rs::{DeviceBuilder, SyncDevice};

pub const MTU: u16 = 1500;
/// Long enough that the link model alone decides what is dropped.
const DEVICE_QUEUE_PACKETS: u32 = 10_000;

/// A network namespace whose only way out is one TUN device. It has no name, so the kernel removes
/// it with its last user, however this program ends.
pub struct Host {
    namespace: File,
    pub device: SyncDevice,
}

impl Host {
    pub fn new(address: Ipv4Addr) -> Result<Self> {
        on_another_thread(|| {
            unshare(CloneFlags::CLONE_NEWNET)
                .context("cannot make a network namespace; run this as root")?;
            // These reach the new namespace only. Without IPv6 the kernel sends nothing by itself,
            // and a library that cannot choose its congestion control gets the best one.
            let _ = fs::write("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1");
            fs::write("/proc/sys/net/ipv4/tcp_congestion_control", "bbr")
                .context("this kernel does not offer BBR; try `modprobe tcp_bbr`")?;
            let device = DeviceBuilder::new().ipv4(address, 24, None).mtu(MTU);
            let device = device.build_sync().context("cannot make a device with /dev/net/tun")?;
            device.set_tx_queue_len(DEVICE_QUEUE_PACKETS)?;
            device.set_nonblocking(true)?;
            Ok(Self { namespace: File::open("/proc/thread-self/ns/net")?, device })
        })
    }

    pub fn spawn(&self, command: &mut Command) -> Result<Child> {
        on_another_thread(|| {
            setns(&self.namespace, CloneFlags::CLONE_NEWNET)?;
            command.spawn().with_context(|| format!("cannot start {:?}", command.get_program()))
        })
    }
}

/// A namespace belongs to a thread, so one that ends takes the change with it.
fn on_another_thread<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| scope.spawn(work).join())
        .unwrap_or_else(|cause| panic::resume_unwind(cause))
}

/// Lets this thread run ahead of the programs under test. Best effort: lateness is measured anyway.
pub fn become_punctual() {
    links_workload::sharpen_timers();
    let thread = rustix::thread::gettid().as_raw_nonzero().to_string();
    let _ = Command::new("chrt")
        .args(["--fifo", "--pid", "10", &thread])
        .stderr(Stdio::null())
        .status();
}

/// False once `deadline` has passed.
pub fn wait_readable<const N: usize>(
    sources: &[&impl AsFd; N],
    deadline: Duration,
) -> io::Result<bool> {
    let mut polled = sources.map(|source| PollFd::new(source, PollFlags::IN));
    Ok(until(deadline).is_some() && wait(&mut polled, deadline)?)
}

/// With a `deadline` that has passed, it only looks.
pub fn wait_writable(sink: &impl AsFd, deadline: Duration) -> io::Result<bool> {
    wait(&mut [PollFd::new(sink, PollFlags::OUT)], deadline)
}

fn wait(polled: &mut [PollFd<'_>], deadline: Duration) -> io::Result<bool> {
    let timeout = || Timespec::try_from(until(deadline).unwrap_or_default()).ok();
    Ok(retry_on_intr(|| poll(polled, timeout().as_ref()))? > 0)
}

/// The processor, its count and the kernel, for the report.
pub fn describe_machine() -> String {
    let read = |path| fs::read_to_string(path).unwrap_or_default();
    let cpus = read("/proc/cpuinfo");
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split(": ").nth(1));
    let release = read("/proc/sys/kernel/osrelease");
    let version = release.trim().split(['.', '-']).take(2).collect::<Vec<_>>().join(".");
    let count = thread::available_parallelism().map_or(1, usize::from);
    format!("{count} cores of {}, Linux {version}", model.unwrap_or(std::env::consts::ARCH))
}
