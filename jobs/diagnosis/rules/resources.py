"""The job ran out of something, or the cluster took it away."""

from jobs.diagnosis.rules.rule import Rule
from jobs.frameworks import combined
from jobs.frameworks.causes import Changes, FailedAttempt

RESUME = "Resume the job. If the script saves checkpoints, turn on automatic resume."


def more_memory(case: FailedAttempt) -> Changes:
    return {"memory_mb": 2 * case.plan.memory_mb}


def resume_by_itself(case: FailedAttempt) -> Changes:
    return {"auto_resume": max(case.spec.auto_resume, 3)}


HOST_MEMORY = Rule(
    "host-memory",
    [
        r"MemoryError\b|std::bad_alloc|Cannot allocate memory",
        r"(?:OOM when allocating|Out of memory while trying to allocate).{0,400}"
        r"(?:device:CPU|allocator (?:mkl)?cpu|allocator \w+_host)",
        r"oom[-_]kill|task \d+: Out Of Memory|Out of memory: Kill|(?i:exceeded \w+ memory limit)",
        r"exceeded (?:virtual )?memory limit|job killed: [pv]?mem .{0,60}exceeded limit",
    ],
    "{task} ran out of memory on its node.",
    "Ask for more memory, or hold less data at once: {framework.hints.less_memory}.",
    lambda clue: more_memory(clue.case),
    printed=True,
)
NODE_FAILURE = Rule(
    "node-failure",
    ["Node failure on |DUE TO NODE FAILURE"],
    "A node failed while the job ran on it.",
    f"The script is not at fault. {RESUME}",
    lambda clue: resume_by_itself(clue.case),
    printed=True,
)
PREEMPTED = Rule(
    "preempted",
    ["DUE TO PREEMPTION", r"\b[Jj]ob (?:\S+ )?(?:was |has been )?preempted"],
    "The job was preempted: the scheduler gave its nodes to a job with higher priority.",
    f"{RESUME} A queue without preemption avoids it.",
    lambda clue: resume_by_itself(clue.case),
    printed=True,
)
DISK_FULL = Rule(
    "disk-full",
    [r"No space left on device|(?i:disk quota exceeded)|\[Errno (?:28|122)\]|errno = (?:28|122)\b"],
    "{task} could not write, because the disk is full or your quota is used up.",
    "Delete the files of finished jobs and keep fewer checkpoints. A quota can also limit the "
    "number of files.",
    printed=True,
)
# The scheduler's own output can name these, whatever the tasks said as they died.
FROM_THE_SCHEDULER = (HOST_MEMORY, NODE_FAILURE, PREEMPTED)

RULES = (
    DISK_FULL,
    HOST_MEMORY,
    *Rule.for_each(combined.causes(lambda own: own.gpus)),
    NODE_FAILURE,
    PREEMPTED,
)
