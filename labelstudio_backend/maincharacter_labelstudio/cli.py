"""`maincharacter label-studio ...`: the options. `commands` runs them."""

import argparse
from importlib import import_module
from pathlib import Path

from maincharacter.cli.options import Commands, add_command, add_engine_options, add_json_option
from maincharacter_labelstudio import require_extra
from maincharacter_labelstudio.settings import (
    DEFAULT_BLIND,
    DEFAULT_HOST,
    DEFAULT_PORT,
    DEFAULT_URL,
    PASSWORD_VARIABLE,
    STATE_VARIABLE,
    TOKEN_VARIABLE,
    URL_VARIABLE,
)


def register(commands: Commands) -> None:
    parser = commands.add_parser(
        "label-studio",
        help="have people review the results in Label Studio",
        description=f"Have people review the results. The token is read from {TOKEN_VARIABLE}.",
    )
    verbs = parser.add_subparsers(required=True, metavar="COMMAND", dest="verb")

    setup = _add(verbs, "setup", "make a ready project from a folder of photos, or continue one")
    setup.add_argument("paths", nargs="*", metavar="PATH", help="photos, or folders of them")
    which = setup.add_mutually_exclusive_group()
    which.add_argument(
        "--title",
        help="default: the project of these photos, or the folder's name and a code",
    )
    which.add_argument("--project", type=int, metavar="ID", help="use this existing project")
    setup.add_argument("--annotators", type=int, metavar="N", help="per photo (default: 1)")
    setup.add_argument(
        "--blind",
        type=float,
        metavar="SHARE",
        help=f"show this share without boxes (default: {DEFAULT_BLIND}, or all of a --sample)",
    )
    setup.add_argument("--random", type=int, metavar="N", help="take a random sample, not all")
    setup.add_argument(
        "--least-certain", type=int, metavar="N", help="take the N least certain photos"
    )
    setup.add_argument(
        "--sample", type=Path, metavar="sample.csv", help="take the photos that sample drew"
    )
    setup.add_argument("--seed", type=int, help="of the sample and the blind share (default: 0)")
    setup.add_argument(
        "--codebook", type=Path, metavar="FILE", help="variables for the annotators to code"
    )
    setup.add_argument(
        "--keep-metadata",
        action=argparse.BooleanOptionalAction,
        help="upload the photos with their GPS position and other metadata (default: without)",
    )
    setup.epilog = "A project remembers these options, so a later run needs only the paths."
    _add_backend(setup, "connect the running backend")

    push = _add(verbs, "push", "pre-annotate a project's tasks; a second run continues")
    push.add_argument("project", type=int, metavar="PROJECT", help="the project's id")

    pull = _add(verbs, "pull", "fetch the reviewed labels, and report on them")
    pull.add_argument("project", type=int, metavar="PROJECT", help="the project's id")
    pull.add_argument(
        "--out", type=Path, metavar="labels.csv", help="write the labels, to a new file"
    )
    pull.add_argument(
        "--corrected",
        type=Path,
        metavar="corrected.csv",
        help="write the table with the reviews merged in, as correct does",
    )
    model = pull.add_mutually_exclusive_group()
    model.add_argument(
        "--table",
        type=Path,
        metavar="people.csv",
        help="your table, to measure and correct (default: one of the reviewed photos)",
    )
    model.add_argument(
        "--people",
        type=Path,
        metavar="people.csv",
        help="write the model's results on the reviewed photos, for evaluate and fit",
    )
    model.add_argument("--labels-only", action="store_true", help="do not measure the model")
    _add_expert(pull)
    add_json_option(pull)

    adjudicate = _add(verbs, "adjudicate", "offer you the photos on which the annotators are tied")
    adjudicate.add_argument("project", type=int, metavar="PROJECT", help="the project's id")

    serve = _add(verbs, "serve", "run the ML backend, for live predictions and refits")
    serve.add_argument("--port", type=int, default=DEFAULT_PORT, help="default: %(default)s")
    serve.add_argument(
        "--host",
        default=DEFAULT_HOST,
        help=f"default: %(default)s; any but loopback needs {PASSWORD_VARIABLE}",
    )
    _add_expert(serve)

    check = _add(verbs, "check", "name the cause of a failure")
    check.add_argument("project", type=int, nargs="?", metavar="PROJECT", help="the project's id")
    _add_backend(check, "also test the backend")

    for verb in (setup, push, pull, adjudicate):
        verb.add_argument("--quiet", action="store_true", help="show no progress bar")
    for verb in verbs.choices.values():
        verb.add_argument(
            "--url", help=f"of Label Studio (default: {URL_VARIABLE} or {DEFAULT_URL})"
        )
    for verb in (setup, push, pull, serve, check):
        _add_shared(verb)


def run(options: argparse.Namespace) -> int | None:
    require_extra()
    return import_module(f"maincharacter_labelstudio.commands.{options.verb}").run(options)


def _add(verbs: Commands, name: str, summary: str) -> argparse.ArgumentParser:
    return add_command(verbs, name, summary, run)


def _add_backend(parser: argparse.ArgumentParser, purpose: str) -> None:
    parser.add_argument(
        "--backend",
        nargs="?",
        const=f"http://{DEFAULT_HOST}:{DEFAULT_PORT}",
        metavar="URL",
        help=f"{purpose}, at this address as Label Studio sees it (default: %(const)s)",
    )


def _add_expert(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--expert", metavar="EMAIL", help="the annotator who is the truth (default: the majority)"
    )


def _add_shared(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="HOST[:PORT]",
        help="a private server that images may be fetched from",
    )
    parser.add_argument(
        "--uploads",
        type=Path,
        metavar="DIR",
        help="Label Studio's media/upload folder, if it is on this machine in an unusual place",
    )
    parser.add_argument(
        "--state",
        type=Path,
        metavar="DIR",
        help=f"for refits and the cache (default: {STATE_VARIABLE} or your user data folder)",
    )
    add_engine_options(parser)
