"""The launch modes, as data about tasks."""

from dataclasses import dataclass
from enum import StrEnum

# The variables in which the modes give each task its role. A job cannot set them itself.
ROLE_VARIABLES = ("TF_CONFIG",)


class Role(StrEnum):
    CHIEF = "chief"
    WORKER = "worker"
    PS = "ps"
    EVALUATOR = "evaluator"


class Mode(StrEnum):
    SINGLE = "single"
    MULTI_WORKER = "multi-worker"
    PARAMETER_SERVER = "parameter-server"
    BETWEEN_GRAPH = "between-graph"
    IN_GRAPH = "in-graph"

    @property
    def rules(self) -> "Rules":
        return RULES[self]


@dataclass(frozen=True)
class Rules:
    label: str
    explanation: str
    has_ps: bool = False
    # A chief without GPUs runs the script and decides the outcome; the other tasks serve it.
    coordinated: bool = False
    # Once the first worker has succeeded, the others get a grace period.
    first_worker_leads: bool = False
    worker_restarts: int = 0


RULES = {
    Mode.SINGLE: Rules("Single", "One process on one node, with all of its GPUs."),
    Mode.MULTI_WORKER: Rules(
        "Multi-worker",
        "Every worker runs your script, in step. For MultiWorkerMirroredStrategy.",
    ),
    Mode.PARAMETER_SERVER: Rules(
        "Parameter server",
        "A chief runs your script and hands steps to workers. For ParameterServerStrategy.",
        has_ps=True,
        coordinated=True,
        worker_restarts=3,
    ),
    Mode.BETWEEN_GRAPH: Rules(
        "Between-graph",
        "TensorFlow 1 style: each worker builds its own graph and shares variables on the ps.",
        has_ps=True,
        first_worker_leads=True,
    ),
    Mode.IN_GRAPH: Rules(
        "In-graph",
        "TensorFlow 1 style: one client builds a graph that spans the workers and the ps.",
        has_ps=True,
        coordinated=True,
    ),
}
