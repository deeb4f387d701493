"""The client's commands, over the API. It never loads Django."""

import argparse
import functools
import io
import os
import sys
from collections.abc import Callable
from dataclasses import asdict

from jobs.errors import Invalid
from portal.cli.client import download, logs, stacks, status, submit, tensorboard
from portal.cli.client.connection import Failure, Portal, Refused
from portal.cli.client.cp import command as cp
from portal.cli.client.terminal import print_json, say

Command = Callable[[Portal, argparse.Namespace], int]
COMMANDS = {
    "submit": ("upload code and run it", submit.add_arguments, submit.run),
    "status": ("show a job, or list the latest", status.add_status_arguments, status.status),
    "logs": ("print a job's logs, or follow them", logs.add_arguments, logs.run),
    "stacks": ("print where each task of a job is", stacks.add_arguments, stacks.run),
    "cancel": ("stop jobs", status.add_cancel_arguments, status.cancel),
    "download": ("fetch a job's files", download.add_arguments, download.run),
    "cp": ("copy files to or from a cluster", cp.add_arguments, cp.run),
    "tensorboard": ("open jobs in TensorBoard", tensorboard.add_arguments, tensorboard.run),
}


def add_commands(subparsers: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    for name, (summary, add_arguments, command) in COMMANDS.items():
        parser = subparsers.add_parser(
            name,
            help=summary,
            description=f"{summary[0].upper()}{summary[1:]}.",
            epilog="The client reads MUSTER_URL and MUSTER_TOKEN.",
            allow_abbrev=False,
        )
        parser.add_argument("--json", action="store_true", help="print JSON, for programs")
        add_arguments(parser)
        parser.set_defaults(run=functools.partial(_run, command))


def _run(command: Command, options: argparse.Namespace) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Keras draws its bars with characters that not every terminal's encoding has.
        sys.stdout.reconfigure(errors="replace")
    try:
        code = command(Portal(), options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # As in `muster logs 7 | head`. Python would complain again as it flushed on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (Failure, Invalid, OSError) as error:
        say(f"muster: {error}")
        if options.json:
            print_json({"errors": _errors_in(error)})
        return 1
    return code


def _errors_in(error: Exception) -> list[dict[str, str]]:
    if isinstance(error, Invalid):
        return [asdict(problem) for problem in error.problems]
    return error.errors if isinstance(error, Refused) else [{"field": "", "message": str(error)}]
