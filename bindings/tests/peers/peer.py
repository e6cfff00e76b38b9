"""The Python peer. `test_interop.py` describes the script that every peer follows."""

import sys

import freshwire

ROUNDS = 50
STEPS = 10
FRAME_BYTES = 100_000
PATIENCE = 60


def send_script(channel: freshwire.Channel) -> None:
    for number in range(ROUNDS):
        for step in range(STEPS):
            channel.set("x", f"{number}.{step}")
        channel.set(7, str(number))
        channel.send(str(number))
    channel.set("x", "last")
    channel.remove(7)

    camera = channel.open_stream("camera", FRAME_BYTES)
    camera.send(bytes(index % 251 for index in range(FRAME_BYTES)), 42, metadata=b"ramp")
    camera.close(PATIENCE)


def print_received(channel: freshwire.Channel) -> freshwire.Command:
    command, has_frame = None, False
    while command is None or not has_frame:
        match message := channel.recv():
            case freshwire.State():
                print("state", message.key, message.data.decode())
            case freshwire.Removed():
                print("removed", message.key)
            case freshwire.Event():
                print("event", message.data.decode())
            case freshwire.Command():
                print("command", message.data.decode())
                command = message
            case freshwire.stream.Reader():
                frame = message.recv()
                assert isinstance(frame, freshwire.stream.Frame)
                data = bytes(frame)
                print("frame", frame.time, frame.metadata.decode(), len(data), sum(data))
                has_frame = True
    return command


def converse(channel: freshwire.Channel) -> None:
    print("path", channel.path)
    send_script(channel)
    call = channel.command("ping from python", PATIENCE)
    channel.flush(PATIENCE)
    print("sent")
    input()

    print_received(channel).reply("pong from python")
    print("reply", call.wait().decode())


def main() -> None:
    match sys.argv[1:]:
        case [ticket, "local" | "network" as path]:
            with freshwire.connect(ticket, path=path, timeout=PATIENCE) as channel:
                converse(channel)
        case _:
            with freshwire.Listener("interop", network="127.0.0.1:0") as listener:
                print(listener.ticket)
                channel = listener.accept()
                converse(channel)
                for _ in channel:
                    pass


if __name__ == "__main__":
    main()
