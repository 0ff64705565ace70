"""`maincharacter fiftyone link|open`"""

import argparse
import os
from pathlib import Path
from typing import Any

from maincharacter.base.files import naming_failures
from maincharacter.cli.options import Commands, add_command, add_engine_options, engine_settings
from maincharacter.errors import MainCharacterError
from maincharacter.photos.finding import find_photos, printable
from maincharacter_fiftyone import PLUGIN

_FOLDER = Path(__file__).resolve().parent


def register(commands: Commands) -> None:
    parser = add_command(commands, "fiftyone", "browse, tune and evaluate in FiftyOne", None)
    verbs = parser.add_subparsers(required=True, metavar="COMMAND")
    add_command(verbs, "link", "make the installed plugin known to FiftyOne", run_link)
    opening = add_command(verbs, "open", "score a folder, and open it in the App", run_open)
    opening.add_argument("photos", type=Path, metavar="PHOTOS", help="a folder of photos")
    opening.add_argument(
        "--name", help="the dataset to make or continue (default: the folder's name)"
    )
    opening.add_argument(
        "--table", type=Path, metavar="people.csv", help="take the results from what detect wrote"
    )
    add_engine_options(opening)
    opening.add_argument("--port", type=int, help="the App's port (default: FiftyOne's, 5151)")
    opening.add_argument("--no-app", action="store_true", help="stop once the dataset is ready")


def run_link(_: argparse.Namespace) -> None:
    print(f"The plugin {PLUGIN} is at {link()}")


def run_open(options: argparse.Namespace) -> None:
    fo = _fiftyone()
    from maincharacter_fiftyone.actions.compute import compute_main_characters, load_main_characters
    from maincharacter_fiftyone.store.views import beside_the_grid

    folder = Path(os.path.abspath(options.photos))  # noqa: PTH100 - links stay, as in `detect`
    if not folder.is_dir():
        raise MainCharacterError(f"{options.photos}: no such folder")
    settings = engine_settings(options)
    if options.table and any(settings.values()):
        raise MainCharacterError("--table holds its own settings: give no method or detector")
    link()
    dataset = _dataset(fo, options.name or printable(folder.name), folder)
    if options.table:
        summary = load_main_characters(dataset, options.table, folder)
    else:
        summary = compute_main_characters(dataset, num_workers=settings.pop("workers"), **settings)
    print(f"FiftyOne dataset {dataset.name}: {summary}", flush=True)
    if options.no_app:
        return
    session = fo.launch_app(
        dataset, spaces=beside_the_grid(), address="127.0.0.1", port=options.port
    )
    print(f"The App is at http://127.0.0.1:{session.server_port}. Stop it with Ctrl-C.", flush=True)
    session.wait(-1)


def link() -> Path:
    """A link, so that the plugin is upgraded with the package. A downloaded copy serves too."""
    place = Path(_fiftyone().config.plugins_dir) / PLUGIN
    with naming_failures(place):
        if place.is_symlink():
            place.unlink()
        if not (place / "fiftyone.yml").exists():
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(_FOLDER, target_is_directory=True)
    return place


def _fiftyone() -> Any:
    try:
        import fiftyone
    except ModuleNotFoundError as error:
        raise MainCharacterError(
            f'{error}. In a checkout of the project, run: pip install ".[fiftyone]"'
        ) from error
    return fiftyone


def _dataset(fo: Any, name: str, folder: Path) -> Any:
    """The folder's dataset, with the photos that it lacked. No other dataset is touched."""
    files = [str(source.content) for source in find_photos([folder])]
    if not files:
        raise MainCharacterError(f"{folder}: no photos found")
    origin = {"maincharacter_folder": printable(str(folder))}
    try:
        if not fo.dataset_exists(name):
            fo.Dataset(name, persistent=True).info = origin
    except ValueError as error:
        raise MainCharacterError(f"{error}; choose another with --name") from error
    except fo.core.config.FiftyOneConfigError as error:
        raise MainCharacterError(
            "FiftyOne has no MongoDB of its own here. Start one, version 6 or later, and set "
            "FIFTYONE_DATABASE_URI to its address."
        ) from error
    dataset = fo.load_dataset(name)
    if not origin.items() <= dataset.info.items():
        raise MainCharacterError(f"the dataset {name} is not of this folder; choose another --name")
    known = set(dataset.values("filepath"))
    for file in files:
        if file != printable(file):
            print(f"{printable(file)}: left out, since FiftyOne needs names in UTF-8")
            known.add(file)
    dataset.add_samples([fo.Sample(f, media_type="image") for f in files if f not in known])
    return dataset
