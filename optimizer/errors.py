"""Errors whose message is written for the user: it names the input and the cause."""


class RoadstreamError(Exception):
    """The base of every expected failure."""


class BadInput(RoadstreamError):
    """A file or a value that cannot be used."""


class TooLarge(BadInput):
    """Input past a stated limit."""


class NotFound(RoadstreamError):
    """No road, changeset or job has that id."""


class Refused(RoadstreamError):
    """The map's state does not allow this, such as a revert that later changes depend on."""
