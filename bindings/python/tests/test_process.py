"""Signals, the exit, the GIL and forks, each in a process of its own."""

import signal
import subprocess
import sys

import pytest

import freshwire as fw

BLOCKING_CALLS = [
    "channel.recv()",
    "listener.accept()",
    "fw.connect('absent', timeout=600)",
    "channel.command('x', 600).wait()",
    "[channel.send('x') for _ in range(10_000)]",
    "asyncio.run(channel.recv_async())",
]


@pytest.mark.parametrize("call", BLOCKING_CALLS)
def test_ctrl_c_interrupts_a_blocked_call(start, call):
    child = start(f"""
        import asyncio, os, signal, threading, freshwire as fw
        signal.signal(signal.SIGINT, signal.default_int_handler)
        listener = fw.Listener("interrupted")
        channel, peer = fw.connect("interrupted"), listener.accept()
        try:
            threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
            {call}
        except KeyboardInterrupt:
            peer.send("still works")
            print(channel.recv().data.decode())
    """)
    assert child.communicate(timeout=60) == ("still works\n", "")


def test_exit_with_everything_open_is_quiet_and_delivers_what_was_sent(start, path):
    with fw.Listener("exit", network="127.0.0.1:0") as listener:
        source = """
            import sys, threading, freshwire as fw
            channel = fw.connect(sys.argv[1], path=sys.argv[2])
            for waits in (channel.recv, fw.Listener("idle").accept, fw.Publisher("open").recv):
                threading.Thread(target=waits, daemon=True).start()
            channel.send("last words")
        """
        child = start(source, listener.ticket, path)
        assert [it.data for it in listener.accept() if isinstance(it, fw.Event)] == [b"last words"]
        assert (child.communicate(timeout=60), child.returncode) == (("", ""), 0)


def test_the_link_lives_while_a_thread_hogs_the_gil(start):
    options = fw.Options(unreachable_after=2, closed_after=4)
    with fw.Listener("hog", network="127.0.0.1:0", options=options) as listener:
        source = """
            import ctypes, sys, threading, freshwire as fw
            options = fw.Options(unreachable_after=2, closed_after=4)
            channel = fw.connect(sys.argv[1], path="network", options=options)
            def hog():
                print("hogging")
                ctypes.PyDLL(None).sleep(5)
                channel.send("awake")
            threading.Thread(target=hog).start()
            list(channel)
        """
        child = start(source, listener.ticket)
        with listener.accept() as channel:
            assert child.stdout.readline() == "hogging\n"
            channel.send("acknowledged without the GIL")
            channel.flush(timeout=4)
            assert channel.recv().data == b"awake"


def test_after_a_fork_old_handles_raise_new_ones_work_and_the_parent_is_unharmed(start, path):
    source = """
        import asyncio, os, sys, threading, warnings, freshwire as fw
        warnings.simplefilter("ignore", DeprecationWarning)
        listener = fw.Listener("forked", network="127.0.0.1:0")
        dial = lambda: fw.connect(listener.ticket, path=sys.argv[1])
        client, server = dial(), listener.accept()
        writer, reader = client.open_stream("frames", 8), server.recv()
        writer.send(b"held")
        frame = asyncio.run(reader.recv_async())
        waiter = threading.Thread(target=lambda: print(server.recv().data.decode()))
        waiter.start()
        if os.fork() == 0:
            for old in (server.recv, listener.accept, writer.buffer, lambda: memoryview(frame)):
                try:
                    old()
                    sys.exit("an inherited handle worked")
                except fw.ForkError:
                    pass
            with dial() as new:
                asyncio.run(new.send_async("from the child"))
            del client, writer, reader, frame
            sys.exit()
        assert os.wait()[1] == 0
        print(listener.accept().recv().data.decode(), bytes(frame).decode(), reader.stats().held)
        client.send("from the parent")
        waiter.join()
        dial().close()
    """
    output = "from the child held 1\nfrom the parent\n"
    assert start(source, path).communicate(timeout=60) == (output, "")


def test_the_program_talks_to_the_library_and_dies_of_ctrl_c_as_the_native_one_does():
    with subprocess.Popen(
        [sys.executable, "-m", "freshwire", "listen", "program"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as program:
        channel = fw.connect("program", timeout=60)
        channel.send("hello")
        assert '"data":"hello"' in program.stdout.readline()
        program.send_signal(signal.SIGINT)
        assert program.wait(timeout=60) == -signal.SIGINT
