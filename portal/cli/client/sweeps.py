"""Following a sweep, and showing its runs."""

import time
from typing import Any

from jobs.planning.grid import label_of
from portal.cli.client.connection import Failure, Portal, Unreachable
from portal.cli.client.logs import GIVE_UP_SECONDS
from portal.cli.client.terminal import print_json, print_table, say

LONGEST_PAUSE = 5


def see_through(portal: Portal, sweep_id: int, as_json: bool) -> int:
    """Its runs' logs would be unreadable together, so only the counts are followed."""
    said, pause = "", 0.2
    try:
        while (status := _status(portal, sweep_id))["active"]:
            if said != (said := status["summary"]):
                say(f"Sweep {sweep_id}: {said}.")
            time.sleep(pause := min(pause * 1.3, LONGEST_PAUSE))
    except KeyboardInterrupt:
        say(f"\nSweep {sweep_id} carries on. To stop it: muster cancel --sweep {sweep_id}")
        raise
    sweep = portal.get(f"/sweeps/{sweep_id}")
    print_json(sweep) if as_json else show(sweep)
    say(f"Sweep {sweep_id} has ended: {status['summary']}.")
    return 0 if set(status["counts"]) == {"succeeded"} else 1


def show(sweep: dict[str, Any], /) -> None:
    rows = (
        (run["job"]["id"], run["job"]["state"], label_of(run["values"]), run["job"]["summary"])
        for run in sweep["runs"]
    )
    print_table(["ID", "STATE", "VALUES", "SUMMARY"], rows)


def _status(portal: Portal, sweep_id: int) -> Any:
    deadline = time.monotonic() + GIVE_UP_SECONDS
    while True:
        try:
            return portal.get(f"/sweeps/{sweep_id}/status")
        except Unreachable as error:
            if time.monotonic() > deadline:
                raise Failure(f"{error} Look with: muster status --sweep {sweep_id}") from None
            say("The connection dropped. Reconnecting…")
