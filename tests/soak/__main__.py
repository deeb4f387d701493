import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from random import Random

from tests.faults.invariants import COUNTS, assert_books_balance
from tests.harness.machine import wait_for
from tests.harness.portal import Portal
from tests.harness.services import Postgres
from tests.soak import backups, pools
from tests.soak.checks import check
from tests.soak.faults import Faults
from tests.soak.month_end import LEAD_SECONDS, MonthEnd
from tests.soak.runs import SAVES, Run
from tests.soak.transfers import Transfers
from tests.testbed.slurm import SlurmCluster

# More than the pool has room for, so that some always wait.
AT_ONCE = 12


class Soak:
    def __init__(self, portal, slurm, database, month_end, seed, count):
        self.portal, self.slurm, self.month_end = portal, slurm, month_end
        random = Random(seed)
        self.runs = _runs(portal, random, count)
        self.faults = Faults(portal, slurm, database, month_end, random)
        self.transfers = Transfers(portal, slurm, Random(seed))
        self.injected, self.wrong = Counter(), []

    def play(self):
        began = time.monotonic()
        with ThreadPoolExecutor(AT_ONCE) as people, ThreadPoolExecutor(1) as copier:
            self.plays = [people.submit(run.play) for run in self.runs]
            self.copying = copier.submit(self.transfers.repeat_until, self._is_over)
            for name in self.faults.inject_until(self._is_over):
                self.injected[name] += 1
                ended, seconds = sum(play.done() for play in self.plays), time.monotonic() - began
                print(f"{seconds:5.0f} s, {ended:3} ended: {name}", file=sys.stderr)
        print(f"{len(self.runs)} jobs in {time.monotonic() - began:.0f} s")
        print(f"{self.injected.total()} faults:", _listed(self.injected))

    def judge(self):
        """Say what was checked, and add to `wrong` a line for each thing that is."""
        # After a freeze, Slurm can keep a job completing for over a minute.
        wait_for(lambda: not self.slurm.admin("squeue -h").strip(), 300, "Slurm's queue to empty")
        assert_books_balance(self.portal)
        self._judge_jobs(history := pools.History(self.portal))
        self.wrong += history.breaches()
        reclaimed = Counter(attempt.outcome for attempt in history.attempts if attempt.asked)
        print(f"{reclaimed.total()} attempts were asked for their GPUs:", _listed(reclaimed))
        if error := self.copying.exception():
            self.wrong.append(f"Transfers: {error!r}")
        print(f"{self.transfers.copies} copies arrived whole, in {self.transfers.runs} runs")
        self.wrong += [line for each in self.faults.backups for line in backups.faults_of(each)]
        print(f"{len(self.faults.backups)} backups were restored")
        print(f"{self.month_end.check(self.portal)} attempts were charged in two months")
        jobs = self.portal.shell("result = Job.objects.count()")
        assert jobs == len(self.runs), "a repeated request made a job"
        assert not (left := self.slurm.processes()), f"processes remain: {left}"

    def _judge_jobs(self, history):
        outcomes = Counter()
        for run, play in zip(self.runs, self.plays, strict=True):
            try:
                play.result()
                outcomes[check(run, history, self.slurm, self.faults).state] += 1
            except AssertionError as error:
                self.wrong.append(f"Job {run.job and run.job.id}: {error}")
        print(f"{outcomes.total()} jobs kept every invariant:", _listed(outcomes))
        print(f"{sum(bool(run.parent) for run in self.runs)} waited for another job")
        print(f"{sum(bool(run.resumed_from) for run in self.runs)} were resumed by their owners")

    def _is_over(self):
        return all(play.done() for play in self.plays)


def _runs(portal, random, count):
    cast = (portal.alice, portal.bob, portal.carol)
    scripts = {person: (person.upload(COUNTS), person.upload(SAVES)) for person in cast}
    # The labs take turns to be busy, so that each borrows and then has to give back.
    turns, runs = [[portal.carol], [portal.alice, portal.bob]], []
    for number in range(count):
        owner = random.choice(turns[number // AT_ONCE % 2])
        runs.append(Run(owner, scripts[owner], random, before=runs[-1] if runs else None))
    return runs


def _listed(counts):
    return ", ".join(f"{name} {count}" for name, count in counts.most_common())


def _options():
    parser = argparse.ArgumentParser("scripts/soak", description="Short jobs under random faults.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--serve", action="store_true", help="one process on SQLite, and no Redis")
    parser.add_argument("--hold", action="store_true", help="after a failure, wait for Enter")
    return parser.parse_args()


def main():
    options = _options()
    with SlurmCluster() as slurm, nullcontext() if options.serve else Postgres() as database:
        # About a third of the way through.
        month_end = MonthEnd(in_seconds=2 * LEAD_SECONDS + 1.5 * options.jobs)
        url = database and database.new_database()
        with Portal(not options.serve, url, **month_end.variables) as portal:
            portal.add_cluster(
                "falcon", slurm, lab={"max_gpus": 6}, poll_seconds=2, file_wait_seconds=8
            )
            portal.apply(pools=pools.POOLS)
            portal.shell(pools.KEEP_HISTORY)
            soak = Soak(portal.start(), slurm, database, month_end, options.seed, options.jobs)
            try:
                soak.play()
                soak.judge()
            except AssertionError as error:
                soak.wrong.append(f"The soak could not go on: {error!r}")
            print(*soak.wrong or [f"Seed {options.seed} is clean."], sep="\n")
            if soak.wrong and options.hold:
                input(f"The portal is in {portal.folder}, and the cluster in {slurm.folder}. ")
    return bool(soak.wrong)


sys.exit(main())
