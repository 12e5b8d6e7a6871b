"""The one error that means "fix your input", as opposed to "we have a bug"."""


class InputError(ValueError):
    """A name, value or file that cannot be used. Binaries print it as one line."""
