"""The errors that users can mend. The command prints them without a traceback."""


class TidingsError(Exception):
    """Bad input. The message names the file, the cause and the mend."""


class CheckError(TidingsError):
    """A computation failed one of its own checks, so its result is withheld."""
