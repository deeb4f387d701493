"""#$ lines. What they mean depends on the site, which names its own resources."""

import math
import re
from typing import Self

from jobs.batch_import.directives import DirectiveReader, clock_minutes, count
from jobs.batch_import.imported import LOGS, MAIL, PLACE, RERUN, SWEEP, BatchLine, Imported
from jobs.planning.values import format_megabytes, parse_megabytes
from jobs.schedulers.base import Options
from jobs.schedulers.sge.options import GridEngineOptions
from jobs.schedulers.sge.scheduler import GridEngine

MEMORY_A_SLOT = {"h_data", "h_vmem", "mem_free", "m_mem_free", "mem", "rmem", "tmem", "h_rss"}
MEMORY_A_SLOT |= {"virtual_free", "vf", "mem_per_core", "ram_free", "mfree"}
GPU_COUNTS = ("gpu", "gpus", "ngpus", "cuda", "gpu_card", "num_gpus")
ONE_HOST = re.compile(r"smp|shared|thread|openmp|^omp|serial|^local", re.IGNORECASE)
YES = ("", "true", "1")


class GridEngineReader(DirectiveReader):
    prefix = GridEngine.directive_prefix
    plain = {"-N": "name", "-q": "queue", "-A": "charge_account"}
    needless = {
        **dict.fromkeys(["-o", "-e", "-j"], LOGS),
        **dict.fromkeys(["-cwd", "-wd", "-V", "-S", "-b"], PLACE),
        **dict.fromkeys(["-m", "-M"], MAIL),
        "-r": RERUN,
    }
    impossible = {"-t": SWEEP, "-tc": SWEEP}

    def __init__(self, imported: Imported, site: GridEngineOptions | None) -> None:
        super().__init__(imported)
        self.site = site
        self.slots = 1
        self.memory: int | None = None
        self.gpus: int | None = None

    @classmethod
    def for_site(cls, imported: Imported, site: Options | None) -> Self:
        return cls(imported, site if isinstance(site, GridEngineOptions) else None)

    def split(self, word: str) -> tuple[str, str]:
        # A word processor's dash is read as two hyphens, and Grid Engine's options have one.
        return word.replace("--", "-", 1), ""

    def option(self, line: BatchLine, option: str, value: str) -> bool:
        if option == "-l":
            self.resources(line.number, value)
        elif option == "-pe":
            self._parallel_environment(*value.rpartition(" ")[::2])
        elif option == "-v":
            self.variables(value)
        else:
            return False
        return True

    def resource(self, line: BatchLine, name: str, value: str) -> bool:
        if name == "h_rt":
            if value.count(":") == 1:
                raise ValueError("Write the time as hours:minutes:seconds.")
            self.imported.set("walltime_minutes", clock_minutes(value))
        elif name in MEMORY_A_SLOT or (self.site and name == self.site.memory_resource):
            self.memory = max(self.memory or 0, parse_megabytes(value, bare_unit="b"))
        elif name in ("exclusive", "excl"):
            self.imported.set("exclusive", value.lower() in YES)
        elif name in GPU_COUNTS or (self.site and name == self.site.gpu_resource):
            # Some sites ask with a plain `gpu`, and count with another name.
            self.gpus = max(self.gpus or 0, 1 if value.lower() in YES else count(value, least=0))
        elif name in ("gpu_type", "gpu_model"):
            self.imported.set("gpu_type", value)
        else:
            return False
        return True

    def finish(self) -> None:
        site, notes = self.site, self.imported.notes
        slots = "1 slot" if self.slots == 1 else f"{self.slots} slots"
        self.imported.fields.setdefault("nodes", 1)
        if self.gpus is not None:
            by_slot = site and site.gpus_counted == "slot"
            self.imported.set("gpus_per_node", self.gpus * (self.slots if by_slot else 1))
            if self.gpus and self.slots > 1 and (by_slot or not site):
                notes.append(
                    f"GPUs were read as {self.gpus} a {'slot' if by_slot else 'node'}, with "
                    f"{slots} a node. Sites count them either way, so check the number."
                )
        if self.memory and site and site.memory_counted == "host":
            self.imported.set("memory_mb", self.memory)
        elif self.memory:
            self.imported.set("memory_mb", self.memory * self.slots)
            notes.append(f"Memory is {format_megabytes(self.memory)} a slot, with {slots} a node.")

    def _parallel_environment(self, name: str, wanted: str) -> None:
        total = count(wanted.strip("-").partition("-")[0])
        each = total if ONE_HOST.search(name) or total == 1 else 0
        if self.site and name == self.site.parallel_environment:
            each = self.site.slots_per_node
        if not each:
            raise ValueError(
                f"How {name} spreads {total} slots is up to the site. Enter the nodes."
            )
        self.slots = self.tasks_per_node = min(each, total)
        self.imported.set("nodes", math.ceil(total / each))
        self.imported.set("cpus_per_node", self.slots)
