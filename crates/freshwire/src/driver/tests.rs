use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::{OnceLock, mpsc};
use std::thread;

use super::*;

const PATIENCE: Duration = Duration::from_secs(30);

fn reporter<T: Copy + Send + Sync + 'static>(to: &mpsc::Sender<T>, what: T) -> Waker {
    let to = to.clone();
    waker_fn(move || to.send(what).unwrap())
}

#[test]
fn timers_fire_in_order_once_and_not_when_moved_or_dropped() {
    let driver = Driver::new().unwrap();
    let (to, fired) = mpsc::channel();
    let [late, early, moved, dropped] =
        ["late", "early", "moved", "dropped"].map(|name| driver.timer(reporter(&to, name)));
    let start = clock::now();
    late.set(start + Duration::from_millis(4));
    for timer in [&early, &moved, &dropped] {
        timer.set(start + Duration::from_millis(2));
    }
    moved.set(Time::NEVER);
    drop(dropped);
    driver.run_for(Duration::from_millis(10));
    driver.poll();
    assert_eq!(fired.try_iter().collect::<Vec<_>>(), ["early", "late"]);
}

#[test]
fn a_timer_set_by_another_thread_wakes_the_sleeping_companion() {
    let (to, fired) = mpsc::channel();
    let timer = Driver::companion().unwrap().timer(reporter(&to, ()));
    for _ in 0..100 {
        timer.set(clock::now() + Duration::from_micros(50));
        fired.recv_timeout(PATIENCE).unwrap();
    }
}

#[test]
fn a_muted_watch_reports_what_it_missed_when_rearmed() {
    let driver = Driver::new().unwrap();
    let (mut writer, reader) = UnixStream::pair().unwrap();
    let (to, woken) = mpsc::channel();
    let watch = driver.watch(Arc::new(reader), reporter(&to, ())).unwrap();
    watch.mute();
    writer.write_all(b"x").unwrap();
    driver.poll();
    assert_eq!(woken.try_iter().count(), 0);
    watch.rearm();
    driver.poll();
    assert_eq!(woken.try_iter().count(), 1);
}

#[test]
fn one_poll_goes_on_while_a_reader_has_more() {
    let driver = Driver::new().unwrap();
    let (mut writer, reader) = UnixStream::pair().unwrap();
    let (reader, watch) = (Arc::new(reader), Arc::new(OnceLock::<Watch>::new()));
    let (source, own_watch, (to, read)) =
        (Arc::clone(&reader), Arc::clone(&watch), mpsc::channel());
    let read_one_byte = waker_fn(move || {
        to.send((&*source).read(&mut [0]).unwrap()).unwrap();
        own_watch.wait().come_again();
    });
    watch.get_or_init(|| driver.watch(reader, read_one_byte).unwrap());
    writer.write_all(&[0; 50]).unwrap();
    driver.poll();
    assert_eq!(read.try_iter().sum::<usize>(), 50);
}

#[test]
fn threads_that_share_a_driver_miss_no_interrupt() {
    const THREADS: u64 = 3;
    let driver = Driver::new().unwrap();
    let baton = AtomicU64::new(0);
    thread::scope(|scope| {
        for first in 0..THREADS {
            let (driver, baton) = (&driver, &baton);
            scope.spawn(move || {
                for mine in (first..1500).step_by(THREADS as usize) {
                    let deadline = clock::now() + PATIENCE;
                    driver.block_on(deadline, |_| baton.load(SeqCst) == mine);
                    assert!(clock::now() < deadline, "slept through step {mine}");
                    baton.store(mine + 1, SeqCst);
                    driver.interrupt();
                }
            });
        }
    });
}

#[test]
fn dropping_a_driver_frees_what_only_it_kept_alive() {
    let driver = Driver::new().unwrap();
    let owner = Arc::new(Mutex::new(None));
    let kept = Arc::clone(&owner);
    *owner.lock() = Some(driver.timer(waker_fn(move || drop(kept.lock()))));
    let weak = Arc::downgrade(&owner);
    drop(owner);
    assert!(weak.upgrade().is_some());
    drop(driver);
    assert!(weak.upgrade().is_none());
}
