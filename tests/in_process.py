"""The command within the test's own process, which saves the seconds that a new one spends on imports."""

import json

from typer.testing import CliRunner

from tidings.cli.main import app
from tidings.errors import TidingsError


def printed(*arguments):
    """What the command prints."""
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def tidings(*arguments, fails=False):
    """The command's JSON; or, for one that must fail, its message."""
    try:
        answer = printed(*arguments, "--json")
    except TidingsError as error:
        assert fails, error
        return str(error)
    assert not fails
    return json.loads(answer)
