"""What the plugin registers. Downloaded copies of `plugin.py` name this module, so it stays."""

from maincharacter_fiftyone.app.label_studio_operators import Load, Send
from maincharacter_fiftyone.app.operators import Compute, Evaluate, Follow, Import, Report, Rescore
from maincharacter_fiftyone.app.panel import MainCharactersPanel
from maincharacter_fiftyone.app.search_operators import AddCodebook, Code, Embed


def all_operators() -> list[type]:
    scoring = [Compute, Rescore, Import, Evaluate, Report, Follow]
    return [*scoring, Embed, AddCodebook, Code, Send, Load, MainCharactersPanel]
