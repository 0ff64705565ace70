import os

import pytest
from hypothesis import HealthCheck, settings

import maincharacter
from sample_photos import write_samples
from support import ROOT

os.environ["MAINCHARACTER_MODELS"] = str(ROOT / ".cache" / "models")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The labelled sets, which are not part of the project."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the labelled data sets are not beside the checkout")
    return folder


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Six JPEGs: astronaut, cameraman, admiral, nobody, one-lead and shared-lead. Read-only."""
    folder = tmp_path_factory.mktemp("photos")
    write_samples(folder)
    return folder


@pytest.fixture(scope="session")
def people(photos):
    """The default method's table of `photos`."""
    return maincharacter.recognize(photos)


@pytest.fixture
def run(capsys):
    """Runs the command in this process, and returns its status, output and error output."""
    from maincharacter.cli import main

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run
