"""The one exception that stands for a user's mistake."""


class InputError(ValueError):
    """A file or argument that cannot be used. The message is one line and names the cause."""
