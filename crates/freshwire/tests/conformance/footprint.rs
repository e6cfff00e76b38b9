//! What the types promise the compiler, and what a message costs in memory.

use freshwire::*;

use crate::rig::*;

#[test]
fn handles_messages_and_errors_cross_threads() {
    fn crosses_threads<T: Send + Sync + Unpin + 'static>() {}
    fn is_an_error<T: std::error::Error + Send + Sync + 'static>() {}
    crosses_threads::<(Channel, Sender, Receiver, Lane, Mirror, Listener, WaitSet, Driver)>();
    crosses_threads::<(Message, Call, Reply, Options, Ticket, ChannelBuilder, ListenerBuilder)>();
    is_an_error::<SendError>();
    is_an_error::<TryReplyError>();
    is_an_error::<CommandError>();
    is_an_error::<ConnectError>();
    is_an_error::<BindError>();
    is_an_error::<FlushError>();
}

#[test]
fn futures_can_move_between_an_executors_threads() {
    fn is_send(_: impl Future + Send) {}
    let rig = Rig::new(Setup::Local);
    let (mut a, mut b) = rig.pair();
    is_send(a.recv_async());
    is_send(a.send_async("e"));
    is_send(a.send_lossy_async("l"));
    is_send(a.command_async("c", PATIENCE));
    is_send(a.flush_async(PATIENCE));
    is_send(a.close_async(PATIENCE));
    is_send(WaitSet::new().wait_async());
    is_send(Channel::builder("arm").connect_async());
    is_send(rig.listener(&unique_name()).bind().unwrap().accept_async());
    let call = a.command("c", PATIENCE).unwrap();
    is_send(next_command(&mut b).reply_async("r"));
    is_send(call);
}

#[test]
fn a_message_fits_three_cache_lines() {
    assert!(size_of::<Result<Option<Message>, Closed>>() <= 192);
    assert!(size_of::<Result<(), SendError>>() <= 40);
}

#[test]
fn small_local_messages_allocate_nothing() {
    let rig = Rig::new(Setup::Local);
    let (mut a, b) = rig.pair();
    let mut mirror = Mirror::new(b.split().1);
    let mut urgent = a.lane(1, Priority::Urgent).unwrap();
    let pose = [7; 76];
    let mut round = || {
        a.set(1, &pose).unwrap();
        a.set("pose", &pose).unwrap();
        a.set("pose", &pose).unwrap();
        a.set("speed", Outgoing::new(&pose).lifetime(100 * PATIENCE)).unwrap();
        a.send(&pose).unwrap();
        a.send_lossy(&pose).unwrap();
        urgent.try_send(&pose).unwrap();
        mirror.recv().unwrap();
        assert_eq!(std::iter::from_fn(|| mirror.try_recv().unwrap()).count(), 5);
        assert_eq!(mirror.get("pose").unwrap().data(), pose);
    };
    // The tables of keys and the queue's bookkeeping first grow to their working size.
    (0..2000).for_each(|_| round());
    let counted = allocation_counter::measure(|| (0..5000).for_each(|_| round()));
    assert_eq!(counted.count_total, 0);
    assert_eq!(allocation_counter::measure(|| drop(pattern(1, 1))).count_total.min(1), 1);
}
