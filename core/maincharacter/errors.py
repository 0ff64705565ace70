"""The errors that users are meant to read: each names its file and its cause."""


class MainCharacterError(Exception):
    """Bad input or a bad setting. Interfaces show the message, without a traceback."""


class UnreadablePhoto(MainCharacterError):
    """One photo cannot be processed. It gets a row with the cause, and the run goes on."""


class WeightsUnavailable(MainCharacterError):
    """A model file is neither on disk nor downloadable."""


class MissingCues(MainCharacterError):
    """A method needs cues that the stored results do not hold."""
