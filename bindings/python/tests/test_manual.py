"""The manual's programs and the examples run, and print what they say."""

import inspect
import re
import subprocess
import sys
from pathlib import Path

import pytest

import freshwire

BINDING = Path(__file__).parent.parent
MANUAL = (BINDING / "../../docs/python.md").read_text()


@pytest.mark.parametrize(
    "source", re.findall(r"```python\n(.*?)```", MANUAL, re.S), ids=lambda _: ""
)
def test_the_manual_prints_what_it_says(source, capsys, serve, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    if "campus" in source:
        serve("hub", "--name", "campus")
    exec(source, {"__name__": "manual"})
    assert capsys.readouterr().out.splitlines() == re.findall(r"# prints: (.*)", source)


@pytest.mark.parametrize(
    ("example", "last_line"),
    [("camera_viewer.py", "saw the last frame"), ("async_arm.py", "stopped: no fresh speed")],
)
def test_the_examples_run(example, last_line):
    output = subprocess.check_output([sys.executable, BINDING / "examples" / example], text=True)
    assert output.splitlines()[-1] == last_line


@pytest.mark.parametrize("module", [freshwire, freshwire.stream, freshwire.teleop, freshwire.world])
def test_every_public_class_function_and_method_has_a_docstring(module):
    public = [getattr(module, name) for name in module.__all__]
    for item in filter(lambda item: inspect.isclass(item) or inspect.isroutine(item), public):
        assert item.__doc__, item
        for name, member in vars(item).items() if inspect.isclass(item) else []:
            assert name.startswith("_") or not inspect.isroutine(member) or member.__doc__, member


@pytest.mark.parametrize("module", [freshwire, freshwire.stream, freshwire.teleop, freshwire.world])
def test_tracebacks_and_pickles_name_no_private_module(module):
    for item in filter(inspect.isclass, (getattr(module, name) for name in module.__all__)):
        assert "._" not in item.__module__, item
        assert getattr(sys.modules[item.__module__], item.__name__) is item
