"""`maincharacter fiftyone link|open`"""

import argparse
import os
import shutil
import signal
import sys
from pathlib import Path
from typing import Any

from maincharacter.base.files import naming_failures
from maincharacter.cli.options import Commands, add_command, add_engine_options, engine_settings
from maincharacter.errors import MainCharacterError
from maincharacter.photos.finding import find_photos, printable
from maincharacter_fiftyone import PLUGIN

_ORIGIN = "maincharacter_folder"  # in a dataset's `info`
_FOLDER = Path(__file__).resolve().parent


def register(commands: Commands) -> None:
    parser = add_command(commands, "fiftyone", "browse, search and correct in FiftyOne", None)
    verbs = parser.add_subparsers(required=True, metavar="COMMAND")
    add_command(verbs, "link", "make the installed plugin known to FiftyOne", run_link)
    opening = add_command(verbs, "open", "score a folder, and open it in the App", run_open)
    opening.add_argument("photos", type=Path, metavar="PHOTOS", help="a folder of photos")
    opening.add_argument(
        "--name", help="the dataset to make or continue (default: the folder's name)"
    )
    opening.add_argument(
        "--table",
        type=Path,
        metavar="people.csv",
        help="take the results from what detect wrote, and save the App's corrections in it",
    )
    add_engine_options(opening)
    opening.add_argument(
        "--box", choices=("face", "head", "body"), help="what the boxes are around (default: face)"
    )
    opening.add_argument(
        "--redo", action="store_true", help="do all photos again; corrections are kept"
    )
    opening.add_argument("--prune", action="store_true", help="remove photos whose files are gone")
    opening.add_argument("--port", type=int, help="the App's port (default: FiftyOne's, 5151)")
    opening.add_argument("--no-app", action="store_true", help="stop once the dataset is ready")


def run_link(_: argparse.Namespace) -> None:
    print(f"The plugin {PLUGIN} is at {link()}")


def run_open(options: argparse.Namespace) -> None:
    fo = _fiftyone()
    from maincharacter_fiftyone.store.views import beside_the_grid

    folder = Path(os.path.abspath(options.photos))  # noqa: PTH100 - links stay, as in `detect`
    if not folder.is_dir():
        raise MainCharacterError(f"{options.photos}: no such folder")
    if options.table and (options.redo or any(engine_settings(options).values())):
        raise MainCharacterError("--table holds its own settings: give no method or detector")
    link()
    dataset = _dataset(fo, options.name or printable(folder.name), folder, options.prune)
    print(f"FiftyOne dataset {dataset.name}: {_filled(dataset, folder, options)}", flush=True)
    if options.no_app:
        return
    session = fo.launch_app(
        dataset, spaces=beside_the_grid(), address="127.0.0.1", port=options.port
    )
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))
    try:
        print(
            f"The App is at http://127.0.0.1:{session.server_port}. Stop it with Ctrl-C.",
            flush=True,
        )
        session.wait(-1)
    finally:
        if options.table:
            _save_corrections(dataset, options.table, folder)


def _filled(dataset: Any, folder: Path, options: argparse.Namespace) -> str:
    from maincharacter_fiftyone.actions.compute import OtherSettings, compute_main_characters
    from maincharacter_fiftyone.actions.tables import load_main_characters

    if options.table:
        _save_corrections(dataset, options.table, folder)
        summary = load_main_characters(dataset, options.table, folder, box=options.box)
        _save_corrections(dataset, options.table, folder)  # a table made anew lacks them all
    else:
        settings = engine_settings(options)
        settings["num_workers"] = settings.pop("workers")
        try:
            summary = compute_main_characters(
                dataset, box=options.box, overwrite=options.redo, **settings
            )
        except OtherSettings as error:  # such as missing pose weights: it must still open
            if any(settings[name] for name in ("method", "profile", "detector", "size")):
                raise
            return f"no new photo was done, since {error}"
    advice = "\n--prune removes the photos that are gone." if summary.gone else ""
    return f"{summary}{advice}"


def _save_corrections(dataset: Any, table: Path, folder: Path) -> None:
    from pymongo.errors import PyMongoError

    from maincharacter_fiftyone.actions.tables import save_corrections
    from maincharacter_fiftyone.store.fields import DEFAULT_FIELD, result_fields

    try:
        dataset.reload()
        if DEFAULT_FIELD in result_fields(dataset) and (
            count := save_corrections(dataset, table, folder)
        ):
            print(f"The App's corrections of {count:,} photo(s) are now in {table}.", flush=True)
    except (MainCharacterError, PyMongoError) as error:
        print(f"The App's corrections stay in the dataset until the next run: {error}", flush=True)


def link() -> Path:
    """Copy the two files by which FiftyOne finds the installed package."""
    place = Path(_fiftyone().config.plugins_dir) / PLUGIN
    with naming_failures(place):
        if place.is_symlink():  # as earlier releases made it
            place.unlink()
        place.mkdir(parents=True, exist_ok=True)
        for name in ("plugin.py", "fiftyone.yml") if not place.samefile(_FOLDER) else ():
            shutil.copyfile(_FOLDER / name, place / name)
    return place


def _fiftyone() -> Any:
    try:
        import fiftyone
    except ModuleNotFoundError as error:
        raise MainCharacterError(
            f'{error}. In a checkout of the project, run: pip install ".[fiftyone]"'
        ) from error
    return fiftyone


def _dataset(fo: Any, name: str, folder: Path, prune: bool) -> Any:
    """The folder's dataset, with a sample for each of its photos. No other dataset is touched."""
    from maincharacter_fiftyone.actions.compute import continued
    from maincharacter_fiftyone.store.fields import DEFAULT_FIELD
    from maincharacter_fiftyone.store.files import follow_folder

    files = []
    for file in (str(source.content) for source in find_photos([folder])):
        if file == printable(file):
            files.append(file)
        else:
            print(f"{printable(file)}: left out, since FiftyOne needs names in UTF-8")
    if not files:
        raise MainCharacterError(f"{folder}: no photos found")
    here = printable(str(folder))
    try:
        if not fo.dataset_exists(name):
            fo.Dataset(name, persistent=True).info = {_ORIGIN: here}
    except ValueError as error:
        raise MainCharacterError(f"{error}; choose another with --name") from error
    except fo.core.config.FiftyOneConfigError as error:
        raise MainCharacterError(
            "FiftyOne has no MongoDB of its own here. Start one, version 6 or later, and set "
            "FIFTYONE_DATABASE_URI to its address."
        ) from error
    dataset = fo.load_dataset(name)
    refusal = MainCharacterError(f"the dataset {name} is not of this folder; choose another --name")
    origin = dataset.info.get(_ORIGIN)
    # It follows a folder that was renamed, or a wider one that holds it.
    if not origin or (Path(origin).exists() and not Path(origin).is_relative_to(here)):
        raise refusal
    fields = continued(dataset, DEFAULT_FIELD)[1]
    if (changes := follow_folder(dataset, fields, files, prune, origin != here)) is None:
        raise refusal
    dataset.info = dataset.info | {_ORIGIN: here}
    if changes.moved:
        print(f"{len(changes.moved):,} photo(s) moved, and keep their results.")
    return dataset
