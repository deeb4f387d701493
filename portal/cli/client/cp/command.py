"""The command's arguments, its progress and its report."""

import argparse
import errno
import os
import re
import threading
from multiprocessing.pool import ThreadPool

from jobs.remote.disk_paths import as_text
from portal.cli.client.connection import Failure, Portal, Refused, Unreachable
from portal.cli.client.cp.planning import Copy, Plan
from portal.cli.client.cp.sides import Cluster, ThisComputer
from portal.cli.client.cp.transfers import Download, Upload
from portal.cli.client.terminal import Progress, print_json, say

# On Windows, one letter is a drive.
ON_A_CLUSTER = re.compile(rf"([\w-]{{{1 + (os.name == 'nt')},}}):(.*)", re.ASCII | re.DOTALL)
# As many as the portal lets one person have under way.
AT_ONCE = 3
MAX_NAMED = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help="a path, or CLUSTER:PATH")
    parser.add_argument("target", metavar="TARGET", help="a folder to copy into, or a new name")
    parser.add_argument("--overwrite", action="store_true", help="replace files that differ")
    # Folders are always copied whole, but fingers that know scp will type it.
    parser.add_argument("-r", "--recursive", action="store_true", help=argparse.SUPPRESS)


def run(portal: Portal, options: argparse.Namespace) -> int:
    sources, (to_cluster, to) = [*map(_split, options.sources)], _split(options.target)
    from_cluster, *others = {name for name, _ in sources}
    if others or bool(from_cluster) == bool(to_cluster):
        example = "muster cp set.tar falcon:data/"
        raise Failure(f"Copy between this computer and one cluster, as in `{example}`.")
    cluster, here = Cluster(portal, from_cluster or to_cluster), ThisComputer()
    plan = Plan(here if to_cluster else cluster, cluster if to_cluster else here, options.overwrite)
    to = cluster.expanded(to) if to_cluster else to
    for name, source in sources:
        plan.add(cluster.expanded(source) if name else source, to, is_alone=len(sources) == 1)
    errors = Copier(plan, cluster).copy_all()
    for folder in plan.empty_folders:
        plan.destination.make_folder(folder)
    _report(plan, errors, options.json)
    return 1 if errors or plan.in_the_way else 0


def _split(text: str) -> tuple[str, str]:
    if found := ON_A_CLUSTER.fullmatch(text):
        return found[1], as_text(found[2]) or "~"
    return "", as_text(text.replace(os.sep, "/")) or "."


class Copier:
    def __init__(self, plan: Plan, cluster: Cluster) -> None:
        self._plan, self._cluster = plan, cluster
        self._kind = Upload if plan.destination is cluster else Download
        label = "Uploading" if self._kind is Upload else "Downloading"
        self._progress = Progress(label, sum(copy.item.size for copy in plan.copies))
        self._lock = threading.Lock()
        self._last_said = ""

    def copy_all(self) -> dict[Copy, str]:
        """One file's trouble stops no other, unless the next would meet it too."""
        # Unlike an executor's, its threads do not hold up Ctrl-C.
        with ThreadPool(AT_ONCE) as pool:
            outcomes = pool.imap_unordered(self._copy, self._plan.copies)
            return {copy: error for copy, error in outcomes if error}

    def _copy(self, copy: Copy) -> tuple[Copy, str]:
        try:
            self._kind(self._cluster, copy, self._plan.overwrite, self._advance).run(self._waiting)
        except (Failure, OSError) as error:
            if _would_stop_all(error):
                raise
            return copy, getattr(error, "strerror", None) or str(error).removeprefix("path: ")
        return copy, ""

    def _advance(self, count: int) -> None:
        with self._lock:
            self._progress.add(count)

    def _waiting(self, error: Failure) -> None:
        if str(error) != self._last_said:
            self._last_said = str(error)
            say(f"{error} Trying again.")


def _would_stop_all(error: Exception) -> bool:
    if isinstance(error, OSError):
        return error.errno == errno.ENOSPC
    return isinstance(error, Unreachable) or (isinstance(error, Refused) and error.status == 507)


def _report(plan: Plan, errors: dict[Copy, str], as_json: bool) -> None:
    copied = [copy.target for copy in plan.copies if copy not in errors]
    problems = [f"{plan.origin.label(copy.source)}: {error}" for copy, error in errors.items()]
    problems += [
        f"{plan.destination.label(path)} exists and differs. To replace it, add --overwrite."
        for path in plan.in_the_way
    ]
    why = "a link to a folder, a special file or an unfinished copy"
    _say_some([f"Left out {plan.origin.label(path)}, which is {why}." for path in plan.left_out])
    _say_some([f"muster: {problem}" for problem in problems])
    if as_json:
        lists = {"copied": copied, "already_there": plan.already_there, "left_out": plan.left_out}
        print_json(lists | {"errors": [{"field": "", "message": text} for text in problems]})
    elif len(copied) == 1 and not plan.already_there:
        print(plan.destination.label(copied[0]))
    else:
        print(f"Files copied: {len(copied):,}. Already there: {len(plan.already_there):,}.")


def _say_some(lines: list[str]) -> None:
    for line in lines[:MAX_NAMED]:
        say(line)
    if len(lines) > MAX_NAMED:
        say(f"… and {len(lines) - MAX_NAMED:,} more, which --json lists.")
