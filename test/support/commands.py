"""Runs the command line as a user does."""

import json
import subprocess
import sys

COMMAND = [sys.executable, "-m", "action_recognition.cli.main"]


def run(*arguments, status=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=240,
        check=False,
        **options,
    )
    assert "Traceback" not in done.stderr
    assert done.returncode == status, done.stderr
    return done


def run_json(*arguments):
    return [json.loads(line) for line in run(*arguments, "--json").stdout.splitlines()]


def refusal(*arguments):
    """The one message with which the command fails."""
    [message] = run(*arguments, status=1).stderr.splitlines()
    return message
