"""What only a network has: identities, certificates, packets and round trips."""

import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import freshwire as fw


def dial(ticket, **settings):
    options = fw.Options(unreachable_after=60, **settings)
    return fw.connect(ticket, path="network", timeout=60, options=options)


def assert_talks(listener, client):
    with client:
        client.send("hello")
    assert [it.data for it in listener.accept(60) if isinstance(it, fw.Event)] == [b"hello"]


def certify(folder, name, *settings):
    """Returns a new certificate and its key, as PEM."""
    chain, key = folder / f"{name}.pem", folder / f"{name}.key"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj"
    words = [*command.split(), f"/CN={name}", "-out", chain, "-keyout", key, *settings]
    subprocess.run(words, cwd=folder, check=True, capture_output=True)
    return chain.read_text(), key.read_bytes()


def test_a_ticket_outlives_a_restart_with_an_identity_file(start, tmp_path):
    file = tmp_path / "identity"
    source = """
        import sys, freshwire as fw
        print(fw.Listener("arm", network="127.0.0.1:0", identity_file=sys.argv[1]).ticket)
    """
    before = start(source, file).communicate(timeout=60)[0].strip()
    with fw.Listener("arm", network="127.0.0.1:0", identity_file=file) as listener:
        assert (str(listener.ticket), file.stat().st_mode & 0o777) == (before, 0o600)
        assert_talks(listener, dial(before))

    file.write_text("damaged")
    with pytest.raises(fw.BindError, match="identity"):
        fw.Listener("other", network="127.0.0.1:0", identity_file=file)
    assert file.read_text() == "damaged"


def test_a_saved_ticket_is_private_and_admits_its_reader(tmp_path):
    file = tmp_path / "ticket"
    file.write_text("an earlier one, which anyone could read")
    with fw.Listener("saved", network="127.0.0.1:0") as listener:
        listener.ticket.save(file)
        assert file.stat().st_mode & 0o777 == 0o600
        assert_talks(listener, dial(file.read_text()))
        with pytest.raises(FileNotFoundError, match="absent"):
            listener.ticket.save(tmp_path / "absent/ticket")
        (tmp_path / "link").symlink_to(file)
        with pytest.raises(OSError, match="no plain file"):
            listener.ticket.save(tmp_path / "link")
    assert sorted(it.name for it in tmp_path.iterdir()) == ["link", "ticket"]


def test_a_certificate_is_trusted_only_from_its_authority(tmp_path):
    (authority, _), (stranger, _) = certify(tmp_path, "authority"), certify(tmp_path, "stranger")
    issued = "-CA authority.pem -CAkey authority.key -addext subjectAltName=IP:127.0.0.1"
    own = certify(tmp_path, "robot", *issued.split(), "-addext", "basicConstraints=CA:FALSE")
    with fw.Listener("certified", network="127.0.0.1:0", certificate=own) as listener:
        assert_talks(listener, dial(listener.ticket, authorities=authority))
        for trusted in (stranger, None):
            with pytest.raises(fw.AccessError):
                dial(listener.ticket, authorities=trusted)
    with pytest.raises(fw.InvalidError):
        fw.Listener("keyless", network="127.0.0.1:0", certificate=(own[0], "no PEM"))


def test_gathered_sends_share_packets_and_pass_on_their_outcome():
    with fw.Listener("gather", network="127.0.0.1:0") as listener:
        client, server = dial(listener.ticket), listener.accept(60)
    client.flush(60)
    before = client.stats().packets_sent
    assert fw.gather(lambda: len([client.set(key, "v") for key in range(100)])) == 100
    assert client.stats().packets_sent - before < 20
    with pytest.raises(ZeroDivisionError):
        fw.gather(lambda: (client.send("sent all the same"), 1 / 0))
    messages = (it for it in server if isinstance(it, fw.State | fw.Event))
    assert [next(messages).data for _ in range(101)] == [b"v"] * 100 + [b"sent all the same"]


@pytest.mark.parametrize("publishes", [False, True])
def test_a_flush_ends_while_another_thread_keeps_writing(serve, publishes):
    listener = fw.Listener("busy", network="127.0.0.1:0")
    slow = serve("link", listener.ticket, "--delay", "30ms").ticket
    sender = fw.Publisher(listener) if publishes else None
    receiver = dial(slow)
    sender = sender or listener.accept(60)
    stop = threading.Event()

    def write():
        while not stop.wait(0.002):
            sender.send("more")

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        try:
            while not isinstance(receiver.recv(60), fw.Event):
                pass
            sender.flush(timeout=60)
            assert not writing.done()
        finally:
            stop.set()
