"""#$ lines. What they mean depends on the site, which names its own resources."""

import math
import re

from jobs.planning.values import format_megabytes, parse_megabytes
from jobs.uploads.batch.directives import Reader, clock_minutes, count
from jobs.uploads.batch.imported import LOGS, MAIL, PLACE, RERUN, SWEEP, Imported, Line

MEMORY_A_SLOT = ("h_data", "h_vmem", "mem_free", "m_mem_free", "mem", "rmem", "tmem", "h_rss")
MEMORY_A_SLOT += ("virtual_free", "vf", "mem_per_core", "ram_free", "mfree")
GPU_COUNTS = ("gpu", "gpus", "ngpus", "cuda", "gpu_card", "num_gpus")
ONE_HOST = re.compile(r"smp|shared|thread|openmp|^omp|serial|^local", re.IGNORECASE)
YES = ("", "true", "1")


class GridEngineReader(Reader):
    prefix = "#$"
    plain = {"-N": "name", "-q": "queue", "-A": "charge_account"}
    needless = {
        **dict.fromkeys(["-o", "-e", "-j"], LOGS),
        **dict.fromkeys(["-cwd", "-wd", "-V", "-S", "-b"], PLACE),
        **dict.fromkeys(["-m", "-M"], MAIL),
        "-r": RERUN,
    }
    impossible = {"-t": SWEEP, "-tc": SWEEP}

    def __init__(self, imported: Imported, slots_per_node: int | None, gpu_resource: str) -> None:
        super().__init__(imported)
        self.slots_per_node, self.gpu_names = slots_per_node, (gpu_resource, *GPU_COUNTS)
        self.slots = 1
        self.memory: int | None = None
        self.gpus: int | None = None

    def split(self, word: str) -> tuple[str, str]:
        # A word processor's dash is read as two hyphens, and Grid Engine's options have one.
        return word.replace("--", "-", 1), ""

    def option(self, line: Line, option: str, value: str) -> bool:
        if option == "-l":
            self.resources(line.number, value)
        elif option == "-pe":
            self._parallel_environment(*value.rpartition(" ")[::2])
        elif option == "-v":
            self.variables(value)
        else:
            return False
        return True

    def resource(self, line: Line, name: str, value: str) -> bool:
        if name == "h_rt":
            if value.count(":") == 1:
                raise ValueError("Write the time as hours:minutes:seconds.")
            self.imported.set("walltime_minutes", clock_minutes(value))
        elif name in MEMORY_A_SLOT:
            self.memory = max(self.memory or 0, parse_megabytes(value, bare_unit="b"))
        elif name in ("exclusive", "excl"):
            self.imported.set("exclusive", value.lower() in YES)
        elif name in self.gpu_names:
            # Some sites ask with a plain `gpu`, and count with another name.
            self.gpus = max(self.gpus or 0, 1 if value.lower() in YES else count(value, least=0))
        elif name in ("gpu_type", "gpu_model"):
            self.imported.set("gpu_type", value)
        else:
            return False
        return True

    def finish(self) -> None:
        notes = self.imported.notes
        self.imported.fields.setdefault("nodes", 1)
        if self.gpus is not None:
            self.imported.set("gpus_per_node", self.gpus)
        if self.gpus and self.slots > 1:
            notes.append(
                f"The GPU count was read as {self.gpus} a node. Where a site counts GPUs by the "
                f"slot, it means {self.gpus * self.slots}."
            )
        if self.memory:
            self.imported.set("memory_mb", self.memory * self.slots)
            slots = "1 slot" if self.slots == 1 else f"{self.slots} slots"
            notes.append(f"Memory is {format_megabytes(self.memory)} a slot, with {slots} a node.")

    def _parallel_environment(self, name: str, wanted: str) -> None:
        total = count(wanted.strip("-").partition("-")[0])
        each = total if ONE_HOST.search(name) or total == 1 else self.slots_per_node
        if not each:
            raise ValueError(
                f"How {name} spreads {total} slots is up to the site. Enter the nodes."
            )
        self.slots = self.tasks_per_node = min(each, total)
        self.imported.set("nodes", math.ceil(total / each))
        self.imported.set("cpus_per_node", self.slots)
