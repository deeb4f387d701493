"""Writes what the launcher would for each job that the stand-in has accepted, until input ends."""

import json
import random
import select
import sys
import time
from pathlib import Path

from jobs.remote.launcher.folder import TIME_RECORD
from jobs.remote.launcher.heartbeat import EVERY_SECONDS

SLOTS_A_SECOND = 50


class Job:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._step = random.randrange(EVERY_SECONDS)
        for name in ("scheduler.log", "launcher-0.log", "worker-0.log"):
            (folder / "logs" / name).touch()
        self._size = (folder / "logs/worker-0.log").stat().st_size
        if not self._size:
            self._record("started")
            self._record("node-0", host="node1")
            self._record("task-worker-0", state="running", host="node1", started=time.time())

    def log(self) -> None:
        now = time.time()
        line = f"step {self._step} loss: {random.random():.4f} at {now}\n".encode()
        for kind, data in (("times", TIME_RECORD.pack(self._size, now)), ("log", line)):
            with open(f"{self._folder}/logs/worker-0.{kind}", "ab", buffering=0) as file:
                file.write(data)
        if self._step % EVERY_SECONDS == 0:
            use = {"cpu": round(1 + random.random(), 2), "memory_mb": 900, "gpus": []}
            self._record("heartbeat-0", tasks={"worker-0": use})
        self._step, self._size = self._step + 1, self._size + len(line)

    def _record(self, name: str, **fields: object) -> None:
        draft = self._folder / "status/.draft"
        draft.write_text(json.dumps({"time": time.time(), **fields}))
        draft.rename(draft.with_name(f"{name}.json"))


def main() -> None:
    slots: list[list[Job]] = [[] for _ in range(SLOTS_A_SECOND)]
    for folder in Path(sys.argv[1]).read_text().splitlines():
        random.choice(slots).append(Job(Path(folder)))
    tick, began = 0, time.monotonic()
    while not _input_ends_by(began + tick / SLOTS_A_SECOND):
        for job in slots[tick % SLOTS_A_SECOND]:
            job.log()
        tick += 1


def _input_ends_by(moment: float) -> bool:
    return bool(select.select([sys.stdin], [], [], max(moment - time.monotonic(), 0))[0])


main()
