"""Options that several commands share, the adapters' too."""

import argparse
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from maincharacter.methods import DEFAULT_METHOD, METHODS

if TYPE_CHECKING:
    from maincharacter.engine import Engine

Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"


def add_command(commands: Commands, name: str, summary: str, run: Any) -> argparse.ArgumentParser:
    parser = commands.add_parser(
        name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
    )
    parser.set_defaults(run=run)
    return parser


def add_method_options(parser: argparse.ArgumentParser, default: str = DEFAULT_METHOD) -> None:
    parser.add_argument("--method", choices=METHODS, help=f"default: {default}")
    parser.add_argument(
        "--profile",
        type=Path,
        metavar="FILE",
        help="a method with its parameters, as fit writes it",
    )


def add_engine_options(parser: argparse.ArgumentParser) -> None:
    add_method_options(parser)
    parser.add_argument(
        "--detector", help="yolo (default), face, openpose, or a .pt or .onnx pose model"
    )
    parser.add_argument(
        "--size",
        type=int,
        help="longer side of the detector's input; raise it for small people in crowds",
    )
    parser.add_argument(
        "--cues-for",
        action="append",
        default=[],
        choices=METHODS,
        metavar="METHOD",
        help="also compute this method's costly cues, to rescore with it later",
    )
    parser.add_argument("--workers", type=int, help="photos at a time (default: one per core)")


def engine_settings(options: argparse.Namespace) -> dict[str, Any]:
    """The arguments of `Engine` that the options give."""
    names = ("method", "profile", "detector", "keypoints", "size", "cues_for", "workers")
    return {name: getattr(options, name) for name in names if name in options}


def make_engine(options: argparse.Namespace) -> "Engine":
    from maincharacter.engine import Engine

    return Engine(**engine_settings(options))


def add_label_options(
    parser: argparse.ArgumentParser, count: str = "+", expert: bool = True
) -> None:
    parser.add_argument(
        "labels",
        nargs=count,
        type=Path,
        metavar="LABELS",
        help="COCO JSON, Label Studio JSON export, or CSV",
    )
    parser.add_argument(
        "--main-label", metavar="NAME", help="the label of main characters, if it is not main"
    )
    if expert:
        parser.add_argument(
            "--expert",
            metavar="NAME",
            help="the annotator who is the truth (default: the majority)",
        )


def add_json_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print JSON")


def show(result: Any, options: argparse.Namespace) -> None:
    print(json.dumps(result.to_dict(), indent=2) if options.json else result)
