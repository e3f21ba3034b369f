import subprocess
import sys

import pytest

import explorer
from explorer import cli
from explorer.commands import doctor
from explorer.errors import ExplorerError
from explorer.locations import PACKAGE

COMMANDS = sorted(path.stem for path in (PACKAGE / "commands").glob("[!_]*.py"))


def test_the_module_runs_as_the_command():
    command = [sys.executable, "-m", "explorer", "--version"]
    assert subprocess.check_output(command, cwd=PACKAGE.parent, text=True).split()[-1] == explorer.__version__


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_is_listed_and_has_help(name, capsys):
    for words, expected in (
        (["--help"], f"    {name} "),
        ([name.upper(), "--help"], f"tile-explorer {name}"),
    ):
        with pytest.raises(SystemExit, match="0"):
            cli.main(words)
        assert expected in capsys.readouterr().out


@pytest.mark.parametrize("words", [["dcotor"], ["doctor", "--jason"]])
def test_a_misspelling_is_named(words, capsys):
    with pytest.raises(SystemExit, match="2"):
        cli.main(words)
    assert words[-1] in capsys.readouterr().err


@pytest.mark.parametrize(
    ("error", "status", "printed"),
    [
        (ExplorerError("No."), 2, "tile-explorer: No.\n"),
        (OSError("The disk is full."), 2, "tile-explorer: The disk is full.\n"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_a_refusal_is_one_line(error, status, printed, monkeypatch, capsys):
    def fail():
        raise error

    monkeypatch.setattr(doctor, "findings", fail)
    assert (cli.main(["doctor"]), capsys.readouterr().err) == (status, printed)
