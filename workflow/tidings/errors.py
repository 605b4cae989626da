"""The errors that users can mend. The command prints them without a traceback."""


class TidingsError(Exception):
    """Bad input. The message names the file, the cause and the mend."""


class CheckError(TidingsError):
    """A computation failed one of its own checks, so its result is withheld."""


class OpenQuestionError(TidingsError):
    """The input is of the right kind, but leaves open something that only the user can say."""


class NoMaximumError(OpenQuestionError):
    """A curve stops before it shows a maximum mass, and one is needed."""


class UnusedSettingError(TidingsError):
    """A setting that this input has no use for. Its `args` are what the input is, and the setting's name."""

    def __str__(self) -> str:
        return f"{self.args[0]}, so it takes no {self.args[1]}. Leave that out."
