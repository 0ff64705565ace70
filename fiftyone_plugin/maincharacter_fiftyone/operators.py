"""What the plugin registers. Downloaded copies of `plugin.py` name this module, so it stays."""

from maincharacter_fiftyone.app.label_studio_operators import Load, Send
from maincharacter_fiftyone.app.operators import Compute, Evaluate, Report, Rescore
from maincharacter_fiftyone.app.panel import MainCharactersPanel


def all_operators() -> list[type]:
    return [Compute, Rescore, Evaluate, Report, MainCharactersPanel, Send, Load]
