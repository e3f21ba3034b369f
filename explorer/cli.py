"""The `tile-explorer` command: finds the modules of `explorer.commands` and runs one."""

import argparse
import io
import os
import pkgutil
import sys
from collections.abc import Sequence
from importlib import import_module

import explorer
from explorer import commands
from explorer.errors import ExplorerError

DEFAULT_COMMAND = "lab"
REFUSED, INTERRUPTED = 2, 130


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="tile-explorer",
        description="Understand GPU kernels by touching them.",
        epilog=f"With no command, {DEFAULT_COMMAND} runs. Each command has its own --help.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {explorer.__version__}")
    choices = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for found in pkgutil.iter_modules(commands.__path__):
        if not found.name.startswith("_"):
            module = import_module(f"{commands.__name__}.{found.name}")
            summary = (module.__doc__ or "").strip().partition("\n")[0]
            command = choices.add_parser(found.name, help=summary, description=module.__doc__)
            module.add_arguments(command)
            command.set_defaults(command_main=module.main)
    return parser


def parse(words: Sequence[str]) -> argparse.Namespace:
    if not words or (words[0].startswith("-") and words[0] not in ("-h", "--help", "--version")):
        words = [DEFAULT_COMMAND, *words]
    parser = build_parser()
    arguments, unknown = parser.parse_known_args([words[0].casefold(), *words[1:]])
    if unknown and "passed_on" not in arguments:  # only the commands that start a server pass options on
        parser.error(f"unrecognized arguments: {' '.join(unknown)}")
    arguments.passed_on = unknown
    return arguments


def main(words: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every console has µ and ×
    try:
        arguments = parse(sys.argv[1:] if words is None else words)
        status = arguments.command_main(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `| head`; Python would complain again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (ExplorerError, OSError) as error:
        print(f"tile-explorer: {error}", file=sys.stderr)
        return REFUSED
    except KeyboardInterrupt:
        return INTERRUPTED
    return status
