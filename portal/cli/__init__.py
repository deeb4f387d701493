"""The `muster` command. Django is loaded only by the commands that need it."""

import argparse
import sys
from collections.abc import Sequence

from jobs.errors import Invalid
from portal.cli import client, server


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="muster", description="Distributed TensorFlow on university clusters."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    server.add_commands(commands)
    client.add_commands(commands)
    options = parser.parse_args(arguments)
    try:
        code: int | None = options.run(options)
    except Invalid as error:
        for problem in error.problems:
            print(
                ": ".join(filter(None, ["muster", problem.field, problem.message])), file=sys.stderr
            )
        return 2
    except KeyboardInterrupt:
        return 130
    return code or 0
