"""The one error that users are meant to see."""


class ArdaskError(Exception):
    """Input or a request that cannot be served. The message names the file, the cause and the remedy."""
