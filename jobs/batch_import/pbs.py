"""#PBS lines, in Torque's dialect and in that of OpenPBS and PBS Professional."""

from jobs.batch_import.directives import DirectiveReader, clock_minutes, count
from jobs.batch_import.imported import LOGS, MAIL, PLACE, RERUN, SWEEP, BatchLine, Imported
from jobs.planning.values import parse_megabytes
from jobs.schedulers.pbs.scheduler import Pbs

SAME = {"ppn": "ncpus", "procs": "ncpus", "gpus": "ngpus", "gpu": "ngpus"}
GPU_TYPES = ("gpu_type", "gpu_model", "gputype", "gpu_id")
GPU_MODES = ("exclusive_process", "exclusive_thread", "shared", "default")


class PbsReader(DirectiveReader):
    prefix = Pbs.directive_prefix
    plain = {"-N": "name", "-q": "queue", "-A": "charge_account"}
    needless = {
        **dict.fromkeys(["-o", "-e", "-j", "-k"], LOGS),
        **dict.fromkeys(["-d", "-w", "-V", "-S"], PLACE),
        **dict.fromkeys(["-m", "-M"], MAIL),
        "-r": RERUN,
    }
    impossible = {"-t": SWEEP, "-J": SWEEP}

    def __init__(self, imported: Imported) -> None:
        super().__init__(imported)
        self.nodes = 1
        # What each node is to have, and what is asked for the whole job.
        self.each: dict[str, int] = {}
        self.whole: dict[str, int] = {}

    def option(self, line: BatchLine, option: str, value: str) -> bool:
        if option == "-l":
            self.resources(line.number, value)
        elif option == "-v":
            self.variables(value)
        elif option == "-n":
            self.imported.set("exclusive", True)
        else:
            return False
        return True

    def resource(self, line: BatchLine, name: str, value: str) -> bool:
        if name in ("nodes", "select"):
            self._chunks(line, value)
        elif name == "walltime":
            self.imported.set("walltime_minutes", clock_minutes(value))
        elif name in ("place", "naccesspolicy"):
            self._placement(line, value)
        elif name == "qos":
            self.imported.set("qos", value)
        else:
            return self._amount(self.whole, name, value)
        return True

    def finish(self) -> None:
        each = {name: -(-amount // self.nodes) for name, amount in self.whole.items()} | self.each
        if "pmem" in self.whole:
            each.setdefault("mem", self.whole["pmem"] * each.get("ncpus", 1))
        if "mem" in self.whole and "mem" not in self.each and self.nodes > 1:
            self.imported.notes.append("mem is for the whole job, and was split over its nodes.")
        self.tasks_per_node = each.get("mpiprocs", 1)
        self.imported.set("nodes", self.nodes)
        names = {"ngpus": "gpus_per_node", "ncpus": "cpus_per_node", "mem": "memory_mb"}
        for name in names.keys() & each.keys():
            self.imported.set(names[name], each[name])

    def _chunks(self, line: BatchLine, request: str) -> None:
        chunks = [self._chunk(line, chunk.split(":")) for chunk in request.split("+")]
        self.nodes = sum(nodes for nodes, _ in chunks)
        for _, amounts in chunks:
            self.each |= {name: max(n, self.each.get(name, 0)) for name, n in amounts.items()}
        if any(amounts != chunks[0][1] for _, amounts in chunks):
            self.imported.unread(line, "Muster asks for every node alike, so each got the most.")

    def _chunk(self, line: BatchLine, parts: list[str]) -> tuple[int, dict[str, int]]:
        nodes = count(parts.pop(0)) if parts[0].isdigit() else 1
        amounts: dict[str, int] = {}
        for part in parts:
            name, _, value = part.partition("=")
            if part in GPU_MODES or name == "ompthreads":
                self.imported.unread(BatchLine(line.number, part), "Muster leaves this as it is.")
            elif not (value and self._amount(amounts, name, value)):
                self.imported.doubt_gpus(BatchLine(line.number, part))
        return nodes, amounts

    def _amount(self, amounts: dict[str, int], name: str, value: str) -> bool:
        name = SAME.get(name, name)
        if name in ("ncpus", "ngpus", "mpiprocs"):
            amounts[name] = count(value, least=int(name != "ngpus"))
        elif name in ("mem", "pmem"):
            amounts[name] = parse_megabytes(value, bare_unit="b")
        elif name in GPU_TYPES:
            self.imported.set("gpu_type", value)
        else:
            return False
        return True

    def _placement(self, line: BatchLine, value: str) -> None:
        for part in value.split(":"):
            if part.lower() in ("excl", "exclhost", "singlejob"):
                self.imported.set("exclusive", True)
            elif part not in ("scatter", "vscatter", "free", "shared"):
                self.imported.unread(line, "Muster puts each chunk on a host of its own.")
