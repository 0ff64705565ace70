"""The `maincharacter` command.

A command is a module here with `register(commands)`, which adds a parser and sets `run` on it. It
imports its libraries inside `run`, so that help is instant. Adapters name their modules in the
entry-point group `maincharacter.commands`.
"""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules

from maincharacter.errors import MainCharacterError
from maincharacter.version import __version__

EXIT_BAD_INPUT, EXIT_INTERRUPTED = 2, 130


def main(arguments: Sequence[str] | None = None) -> int:
    # Each core has a photo or a chunk of its own; BLAS threads on top would only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        # Windows gives redirected output a code page, which has no letters for most names.
        if isinstance(stream, io.TextIOWrapper):
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    # Large label files make millions of objects, which the collector would go over again and again.
    gc.set_threshold(200_000)
    arguments = sys.argv[1:] if arguments is None else arguments
    options = _parser(arguments[0] if arguments else "").parse_args(arguments)
    try:
        return options.run(options) or 0
    except MainCharacterError as error:
        print(f"maincharacter: {error}", file=sys.stderr)
        return EXIT_BAD_INPUT
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except KeyboardInterrupt:
        print("maincharacter: interrupted", file=sys.stderr)
        return EXIT_INTERRUPTED


def _parser(command: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "maincharacter", description="Find the main characters in photographs."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    ours = [module.name for module in iter_modules(__path__)]
    for name in sorted(ours, key=lambda name: (name != "detect", name)):
        if register := getattr(import_module(f"{__name__}.{name}"), "register", None):
            register(commands)
    if command not in ours:
        from importlib.metadata import entry_points

        for entry_point in entry_points(group="maincharacter.commands"):
            entry_point.load().register(commands)
    return parser
