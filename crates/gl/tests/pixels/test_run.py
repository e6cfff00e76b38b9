"""Real programs' frames, streamed by `freshwire gl run`, against those that they draw locally."""

import io
import os
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from conftest import Picture, Process, Stage, finish, read, share_alike, wait_until
from PIL import Image

TO_FILES = ("--exit-when-idle", "--png-dir", "remote")
GAME = ("/usr/games/chromium-bsu", "--window", "--vidmode", "0", "--noaudio")
# A wrapper that stays, as `timeout` does, and tells the program's process id.
WRAPPER = ("sh", "-c", '"$@" & echo $! >pid; wait', "sh")


def draw_more(stage: Stage, frames: int) -> None:
    wanted = len(stage.frames("remote")) + frames
    wait_until(lambda: len(stage.frames("remote")) >= wanted)


def program_id(stage: Stage) -> int:
    return int((stage.folder / "pid").read_text())


def end(stage: Stage, run: Process, server: Process) -> None:
    os.kill(program_id(stage), signal.SIGTERM)
    assert "warning" not in finish(run)[1]
    finish(server)


def assert_all_alike(stage: Stage, every: int = 1) -> None:
    for number, (local, remote) in enumerate(stage.pairs(every)):
        assert local.any()
        assert share_alike(local, remote) >= 0.999, number * every + 1


def test_glxgears(stage: Stage) -> None:
    server, run = stage.serve(*TO_FILES), stage.run(*WRAPPER, "glxgears")
    draw_more(stage, 20)
    end(stage, run, server)
    assert_all_alike(stage)


def shows_menu(picture: Picture) -> bool:
    """Its top is full of blue lightning."""
    return bool((picture[: len(picture) // 3, :, 2] > 150).mean() > 0.15)


@pytest.mark.parametrize("loss", ["0%", "10%"])
def test_the_games_menu_and_play(stage: Stage, loss: str) -> None:
    server, run = stage.serve(*TO_FILES, loss=loss), stage.run(*WRAPPER, *GAME)
    draw_more(stage, 15)
    press = "xdotool search --onlyvisible --class chromium-bsu windowfocus key --window 0 Return"
    subprocess.run(press.split(), check=True)
    draw_more(stage, 40)
    end(stage, run, server)
    frames = stage.frames("local")
    assert shows_menu(read(frames[10])) and not shows_menu(read(frames[-1]))
    if loss == "0%":
        assert_all_alike(stage)
    else:
        shares = [share_alike(*pair) for pair in stage.pairs()]
        assert min(shares) < 0.999 <= shares[-1], "there are holes, and the last are repaired"


@pytest.mark.parametrize(("scene", "frames"), [("calls", 7), ("single", 2)])
def test_each_kind_of_call(stage: Stage, scenes: Path, scene: str, frames: int) -> None:
    server = stage.serve(*TO_FILES)
    assert finish(stage.run(scenes, scene))[1] == ""
    finish(server)
    assert len(stage.frames("remote")) == frames
    assert_all_alike(stage)


def test_loss_leaves_only_holes_and_the_last_are_repaired(stage: Stage, scenes: Path) -> None:
    server = stage.serve(*TO_FILES, loss="10%")
    finish(stage.run(scenes, "mosaic"))
    finish(server)
    shares = []
    for local, remote in stage.pairs():
        is_drawn = remote.any(axis=2)
        assert (remote[is_drawn] == local[is_drawn]).all()
        shares.append(share_alike(local, remote))
    assert min(shares) < 0.99 and shares[-1] == 1


def test_reliable_leaves_no_holes(stage: Stage, scenes: Path) -> None:
    server = stage.serve(*TO_FILES, loss="10%")
    finish(stage.run(scenes, "mosaic", flags=("--reliable",)))
    finish(server)
    assert_all_alike(stage)


def test_the_window_shows_the_picture(stage: Stage, scenes: Path) -> None:
    stage.serve()
    finish(stage.run(scenes, "single"))
    shot = subprocess.run(["import", "-window", "Freshwire", "png24:-"], capture_output=True)
    shown = np.asarray(Image.open(io.BytesIO(shot.stdout)))
    assert share_alike(shown, read(stage.frames("local")[-1])) == 1


def test_an_unsupported_call_is_named_once_and_works_locally(stage: Stage, scenes: Path) -> None:
    stage.serve(*TO_FILES)
    output, errors = finish(stage.run("sh", "-c", '"$0" unsupported; "$0" unsupported', scenes))
    assert output == "0.25 0.75\n" * 2
    named = [line.split()[2] for line in errors.splitlines()]
    assert named == ["glMapGrid1f", "glUseProgram", "glEnable(0x806f)", "glDisable(0x806f)"]
    assert len(stage.frames("remote")) == 6


def test_the_exit_status_is_passed_on(stage: Stage) -> None:
    stage.serve("--png-dir", "remote")
    assert "drew no frame" in finish(stage.run("sh", "-c", "exit 7"), 7)[1]
    finish(stage.run("sh", "-c", "kill -TERM $$"), 128 + signal.SIGTERM)
    assert "cannot run no-such-program" in finish(stage.run("no-such-program"), 1)[1]


@pytest.mark.parametrize("ended", ["server", "run"])
def test_the_program_is_not_left_behind(stage: Stage, ended: str) -> None:
    server, run = stage.serve(*TO_FILES), stage.run("glxgears")
    draw_more(stage, 1)
    # The program shares the pipes, so `finish` waits for it too.
    if ended == "server":
        server.terminate()
        assert "the picture is gone" in finish(run, 1)[1]
    else:
        run.terminate()
        finish(run, -signal.SIGTERM)
