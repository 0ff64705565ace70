"""Model files: downloading them, building their graphs and running them."""

from pathlib import Path

DATA_FOLDER = Path(__file__).parent.parent / "data"  # the models that ship in the package
