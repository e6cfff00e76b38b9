//! Commands: one outcome each, deadlines, cancellation and bounds.

use freshwire::{
    Answer, Cause, Channel, Command, CommandError, Message, Options, SendError, TryReplyError,
};

use crate::rig::*;

on_every_path!(
    a_command_pins_state_and_gets_its_reply,
    a_handlers_error_reaches_the_caller,
    replies_come_in_any_order,
    a_reply_needs_no_recv_and_passes_unread_events,
    an_expired_command_is_never_handed_over_but_keeps_its_pin,
    an_unanswered_command_ends_as_unknown_at_its_deadline,
    a_dropped_command_ends_at_once,
    a_declined_command_is_safe_to_send_again,
    the_handler_sees_that_the_caller_gave_up,
    a_command_cancelled_before_it_is_read_never_runs,
    an_open_command_ends_when_the_channel_does,
    a_reply_sent_just_before_closing_arrives,
    open_commands_are_bounded,
    an_oversized_reply_fails_on_both_sides,
    a_reply_waits_for_room_and_none_is_lost,
    waiting_briefly_leaves_the_command_open,
    many_tasks_each_get_their_own_reply,
    a_task_is_woken_by_its_commands_deadline,
);

fn a_command_pins_state_and_gets_its_reply(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    a.set("x", "1").unwrap();
    let call = a.command("home", PATIENCE).unwrap();
    a.set("x", "2").unwrap();
    assert_eq!(take(&mut b, 1), ["x=1"]);
    let command = next_command(&mut b);
    assert_eq!((command.data(), command.lane()), (&b"home"[..], 0));
    assert!(!command.is_cancelled());
    assert!((ms(1)..=PATIENCE).contains(&command.remaining()));
    command.reply("homed").unwrap();
    assert_eq!(call.wait().unwrap().data(), b"homed");
}

fn a_handlers_error_reaches_the_caller(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let calls = [a.command("", PATIENCE).unwrap(), a.command("", PATIENCE).unwrap()];
    next_command(&mut b).fail("jammed").unwrap();
    next_command(&mut b).try_reply(Answer::error("jammed")).unwrap();
    for call in calls {
        assert_eq!(call.wait().unwrap_err(), CommandError::Failed(b"jammed".into()));
    }
}

fn replies_come_in_any_order(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let calls: Vec<_> = (0..100).map(|n| a.command(&[n], PATIENCE).unwrap()).collect();
    let commands: Vec<_> = (0..100).map(|_| next_command(&mut b)).collect();
    for command in commands.into_iter().rev() {
        let echo = pattern(usize::from(command.data()[0]) * 3, 0);
        command.reply(&echo).unwrap();
    }
    for (n, call) in calls.into_iter().enumerate() {
        assert_eq!(call.wait().unwrap().data(), pattern(n * 3, 0));
    }
}

fn a_reply_needs_no_recv_and_passes_unread_events(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_events(2));
    let call = a.command("ping", PATIENCE).unwrap();
    fill(&mut b);
    b.set("x", "1").unwrap();
    next_command(&mut b).reply("pong").unwrap();
    b.set("x", "2").unwrap(); // a reply pins nothing, so this replaces "1"
    assert_eq!(call.wait().unwrap().data(), b"pong");
    flush(&b);
    assert_eq!(waiting(&mut a), ["event 0", "event 1", "x=2"]);
}

fn an_expired_command_is_never_handed_over_but_keeps_its_pin(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    a.set("x", "1").unwrap();
    let call = a.command("too late", ms(20)).unwrap();
    a.set("x", "2").unwrap();
    flush(&a);
    rig.sleep(ms(40));
    assert_eq!(waiting(&mut b), ["x=1", "x=2"]);
    flush(&b);
    assert_eq!(call.wait().unwrap_err(), CommandError::NotRun(Cause::Deadline));
}

/// A command that was handed over in time, however loaded the machine is, with a near deadline.
fn brief_command(a: &mut Channel, b: &mut Channel) -> (freshwire::Call, Command) {
    let mut timeout = ms(60);
    loop {
        let call = a.command("slow", timeout).unwrap();
        if let Some(Message::Command(command)) = b.recv_timeout(timeout).unwrap() {
            return (call, command);
        }
        timeout *= 2;
        assert!(timeout < PATIENCE, "no command arrived in time");
    }
}

fn an_unanswered_command_ends_as_unknown_at_its_deadline(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let (call, command) = brief_command(&mut a, &mut b);
    assert_eq!(call.wait().unwrap_err(), CommandError::Unknown(Cause::Deadline));
    rig.sleep(ms(1));
    assert!(command.is_cancelled());
    command.reply("late, and no error").unwrap();

    let call = a.command("next", PATIENCE).unwrap();
    next_command(&mut b).reply("its own").unwrap();
    assert_eq!(call.wait().unwrap().data(), b"its own");
}

fn a_dropped_command_ends_at_once(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let call = a.command("ignored", PATIENCE).unwrap();
    drop(next_command(&mut b));
    assert_eq!(call.wait().unwrap_err(), CommandError::Unknown(Cause::Dropped));
}

fn the_handler_sees_that_the_caller_gave_up(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let [dropped, cancelled, kept] = [(); 3].map(|()| a.command("long", 4 * PATIENCE).unwrap());
    let commands = [(); 3].map(|()| next_command(&mut b));
    drop(dropped);
    assert_eq!(cancelled.cancel().unwrap_err(), CommandError::Unknown(Cause::Cancelled));
    flush(&a);
    assert_eq!(commands.each_ref().map(Command::is_cancelled), [true, true, false]);
    drop(kept);
}

fn a_command_cancelled_before_it_is_read_never_runs(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    for delivered in [false, true] {
        let call = a.command("never mind", PATIENCE).unwrap();
        if delivered {
            flush(&a);
        }
        let (CommandError::NotRun(cause) | CommandError::Unknown(cause)) =
            call.cancel().unwrap_err()
        else {
            panic!("nobody could have answered")
        };
        assert_eq!(cause, Cause::Cancelled);
        a.send("next").unwrap();
        flush(&a);
        assert_eq!(waiting(&mut b), ["event next"]);
    }
}

fn an_open_command_ends_when_the_channel_does(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let [blocked, awaited] = [(); 2].map(|()| a.command("long", 4 * PATIENCE).unwrap());
    let commands = [(); 2].map(|()| next_command(&mut b));
    let (outcome, closed) = rig.block_on(zip(awaited, b.close_async(PATIENCE)));
    closed.unwrap();
    for outcome in [outcome, blocked.wait()] {
        assert!(matches!(outcome, Err(CommandError::Unknown(Cause::Closed(_)))), "{outcome:?}");
    }
    let [command, _] = commands;
    assert!(command.is_cancelled());
    assert!(matches!(command.reply("nobody listens"), Err(SendError::Closed(_))));
}

fn a_reply_sent_just_before_closing_arrives(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let call = a.command("quit", PATIENCE).unwrap();
    next_command(&mut b).reply("bye").unwrap();
    b.close(PATIENCE).unwrap();
    assert!(ending(&mut a).is_clean());
    assert_eq!(call.wait().unwrap().data(), b"bye");
}

fn open_commands_are_bounded(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_events(2));
    let _calls = [(); 2].map(|()| a.command("open", PATIENCE).unwrap());
    let [first, _second] = [(); 2].map(|()| next_command(&mut b));
    assert_eq!(a.try_command("refused", PATIENCE).unwrap_err(), SendError::Full);
    assert_eq!(a.command("refused", ms(10)).unwrap_err(), SendError::Full);

    first.reply("done").unwrap();
    let _third = a.command("accepted", PATIENCE).unwrap();
    assert_eq!(next_command(&mut b).data(), b"accepted");
}

fn an_oversized_reply_fails_on_both_sides(rig: &Rig) {
    let (mut a, mut b) = rig.pair_with(Options::new().max_message_bytes(8));
    let [fits, too_large] = [(); 2].map(|()| a.command("get", PATIENCE).unwrap());
    next_command(&mut b).reply("12345678").unwrap();
    let refusal = next_command(&mut b).reply("123456789");
    assert_eq!(refusal, Err(SendError::TooLarge { bytes: 9, limit: 8 }));
    assert_eq!(fits.wait().unwrap().data(), b"12345678");
    assert!(too_large.wait().unwrap_err().to_string().contains("exceeds the message limit"));
}

fn a_reply_waits_for_room_and_none_is_lost(rig: &Rig) {
    const CALLS: usize = 64;
    let options = Options::new().max_message_bytes(10_000).max_event_bytes(10_000);
    let (mut a, mut b) = rig.pair_with(options);
    let reply = pattern(10_000, 5);
    let calls: Vec<_> = (0..CALLS).map(|_| a.command("", 4 * PATIENCE).unwrap()).collect();
    let commands: Vec<_> = (0..CALLS).map(|_| next_command(&mut b)).collect();
    let refused = commands.into_iter().filter_map(|command| match command.try_reply(&reply) {
        Err(TryReplyError::Full(command)) => Some(command),
        outcome => outcome.map(|()| None).unwrap(),
    });
    let refused: Vec<_> = refused.collect();
    assert!(!refused.is_empty(), "the queue of replies has no bound");

    let answer = async {
        for command in refused {
            command.reply_async(&reply).await.unwrap();
        }
    };
    let collect = async {
        for call in calls {
            assert!(call.await.unwrap().data() == reply);
        }
    };
    rig.block_on(zip(answer, collect));
}

fn waiting_briefly_leaves_the_command_open(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let mut call = a.command("slow", PATIENCE).unwrap();
    assert!(call.try_wait().is_none());
    assert!(call.wait_timeout(ms(10)).is_none());
    next_command(&mut b).reply("done").unwrap();
    assert_eq!(call.wait_timeout(PATIENCE).unwrap().unwrap().data(), b"done");
    assert_eq!(call.try_wait().unwrap().unwrap().data(), b"done");
}

fn many_tasks_each_get_their_own_reply(rig: &Rig) {
    const TASKS: u8 = 50;
    let (mut a, mut b) = rig.pair();
    let mut tasks: Vec<Task> = Vec::new();
    for n in 0..TASKS {
        let call = rig.block_on(a.command_async(&[n], 4 * PATIENCE)).unwrap();
        tasks.push(Box::pin(async move { assert_eq!(call.await.unwrap().data(), [n + 100]) }));
    }
    tasks.push(Box::pin(async {
        for _ in 0..TASKS {
            let Ok(Message::Command(command)) = b.recv_async().await else { panic!("no command") };
            let reply = [command.data()[0] + 100];
            command.reply_async(&reply).await.unwrap();
            futures_lite::future::yield_now().await;
        }
    }));
    rig.run_tasks(tasks);
}

fn a_task_is_woken_by_its_commands_deadline(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let (call, _command) = brief_command(&mut a, &mut b);
    assert_eq!(rig.block_on(call).unwrap_err(), CommandError::Unknown(Cause::Deadline));
}

fn a_declined_command_is_safe_to_send_again(rig: &Rig) {
    let (mut a, mut b) = rig.pair();
    let call = a.command("home", PATIENCE).unwrap();
    next_command(&mut b).decline();
    assert_eq!(call.wait().unwrap_err(), CommandError::NotRun(Cause::Declined));
}
