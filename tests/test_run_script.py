"""`./run`, with stand-ins for venv and pip."""

import importlib.machinery
import importlib.util
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest

from explorer.locations import PACKAGE

PROJECT = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text())["project"]


@pytest.fixture
def machine(tmp_path, monkeypatch):
    loader = importlib.machinery.SourceFileLoader("run", str(PACKAGE.parent / "run"))
    script = importlib.util.module_from_spec(importlib.util.spec_from_loader("run", loader))
    loader.exec_module(script)
    script.ROOT, script.VENV = tmp_path, tmp_path / ".venv"
    script.PYTHON, script.RECORD = str(script.VENV / "python"), script.VENV / "installed.json"
    (tmp_path / "pyproject.toml").write_text("first")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TILE_EXPLORER_NO_GPU", raising=False)
    machine = SimpleNamespace(script=script, driver=None, failing=None, calls=[], started=None)

    def call(command, **options):
        machine.calls.append(" ".join(command[2:]))
        if command[2] == "venv":
            script.VENV.mkdir(exist_ok=True)
            Path(script.PYTHON).touch()
        return int(command[2] == machine.failing)

    def run(*words):
        """The extras that were installed, if any were."""
        machine.calls.clear()
        machine.status = script.main(list(words))
        installs = [call for call in machine.calls if call.startswith("pip install")]
        return {extra for call in installs for extra in call.rstrip("]").partition("[")[2].split(",")}

    script.subprocess = SimpleNamespace(call=call)
    script.driver_and_capability = lambda: machine.driver
    script.hand_over = lambda command, environment: setattr(machine, "started", command)
    machine.run = run
    return machine


@pytest.mark.parametrize(
    ("driver", "extra"), [(None, "nvrtc"), ((12040, 75), "cuda12"), ((13000, 90), "cuda13")]
)
def test_the_extras_suit_the_driver_and_exist(machine, driver, extra):
    machine.driver = driver
    extras = machine.run("test", "-k", "banks")
    assert extras & {"nvrtc", "cuda12", "cuda13"} == {extra}
    assert {"test", "lab"} <= extras <= set(PROJECT["optional-dependencies"])
    assert machine.started[-3:] == ["pytest", "-k", "banks"]


def test_a_second_run_installs_nothing(machine):
    assert machine.run() and machine.run("test")
    for words in ([], ["test"], ["doctor", "--json"]):
        machine.run(*words)
        assert machine.calls == []
    assert machine.started[-3:] == ["explorer", "doctor", "--json"]


@pytest.mark.parametrize("change", ["requirements", "record", "python"])
def test_a_stale_or_broken_environment_is_installed_again(machine, change):
    machine.run()
    if change == "python":
        Path(machine.script.PYTHON).unlink()
    else:
        Path("pyproject.toml" if change == "requirements" else machine.script.RECORD).write_text("{")
    assert machine.run()


@pytest.mark.parametrize(("failing", "words"), [("venv", "python3-venv"), ("pip", "pip could not")])
def test_a_failed_install_says_why_and_is_retried(machine, failing, words):
    machine.failing = failing
    with pytest.raises(SystemExit, match=words):
        machine.run()
    assert machine.started is None
    machine.failing = None
    assert machine.run() and machine.started


def test_cupy_follows_a_new_driver_and_stays_when_the_gpu_is_away(machine):
    machine.driver = (12040, 90)
    machine.run()
    machine.driver = None
    assert not machine.run()
    machine.driver = (13000, 90)
    assert "cuda13" in machine.run()
    assert "uninstall --yes cupy-cuda12x" in machine.calls[0]


@pytest.mark.parametrize(("failing", "status"), [(None, 0), ("ruff", 1), ("mypy", 1)])
def test_lint_fails_if_any_linter_does(machine, failing, status):
    machine.failing = failing
    machine.run("lint")
    assert machine.status == status
