"""Browse, search, correct, tune and evaluate main characters in FiftyOne."""

import lazy_loader

PLUGIN = "@maincharacter/maincharacter"
PANEL = "main_characters"

# Imported on first use: the command loads this package for its help, and FiftyOne takes seconds.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
