"""The job ran out of something, or the cluster took it away."""

from jobs.diagnosis.case import Case, Changes
from jobs.diagnosis.rules.rule import Clue, Rule

NO_GPU = (
    "Cannot assign a device for operation.{0,2000}(?i:gpu)",
    "Could not satisfy (?:explicit )?device specification.{0,200}(?i:gpu)",
    "(?i:gpu):[0-9]+ unknown device",
    "no CUDA-capable device is detected|No matching devices found for '/?(?:device:)?GPU",
    r"(?i)^\w+: no gpus?\W*$",
    r"(?i)\bno gpus? (?:\w+ ){0,3}(?:found|available|detected|visible)",
    r"(?i)\bgpu (?:device )?not (?:found|available)|Not enough GPU hardware devices",
)
GPU_LIST = r"(?i)(?:gpu|devices|set_memory_growth).*\[\d\].*\Z"
GPU_COUNTED = r"(?i)assert .*(?:_devices\(.gpu.\)|is_gpu_available|gpu_device_name|len\(gpus\)).*\Z"
# Healthy CPU runs print these too. They matter only once a GPU is wanted.
GPU_UNSEEN = (
    "Cannot dlopen some GPU libraries|Skipping registering GPU devices|failed call to cuInit"
    "|Could not load dynamic library 'lib(?:cuda|cudnn|cublas)\\.|no CUDA-capable device"
    "|kernel driver does not appear to be running"
)
FIX_CUDA = (
    "Use an environment with a GPU build of TensorFlow and matching CUDA libraries, such as "
    "`tensorflow[and-cuda]`, or load the cluster's CUDA and cuDNN modules."
)
RESUME = "Resume the job. If the script saves checkpoints, turn on automatic resume."


def more_memory(case: Case) -> Changes:
    return {"memory_mb": 2 * case.plan.memory_mb}


def resume_by_itself(case: Case) -> Changes:
    return {"auto_resume": max(case.spec.auto_resume, 3)}


def _has_gpus(clue: Clue) -> bool:
    return clue.case.plan.gpus > 0


def _no_gpu(signs: tuple[str, ...], frames: str = "") -> tuple[Rule, Rule]:
    return (
        Rule(
            "gpu-not-requested",
            signs,
            "{task} needs a GPU, but the job asked for none.",
            "Ask for a GPU, or let the script fall back to the CPU.",
            lambda clue: {"gpus_per_node": clue.case.spec.workers_per_node},
            frames=frames,
            when=lambda clue: not _has_gpus(clue),
        ),
        Rule(
            "gpu-not-seen",
            signs,
            "{task} asked for a GPU that TensorFlow could not see.",
            f"Each worker's GPUs are numbered from 0, and other roles get none. {FIX_CUDA}",
            frames=frames,
            when=_has_gpus,
            context=GPU_UNSEEN,
        ),
    )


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
    "Ask for more memory, or hold less data at once: stream it with tf.data, and shrink "
    "shuffle buffers and caches.",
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
    Rule(
        "gpu-memory",
        [
            "OOM when allocating|Dst tensor is not initialized",
            r"(?:ResourceExhaustedError|RESOURCE_EXHAUSTED)\b.{0,400}(?i:out of memory|\boom\b)",
            "^failed to allocate memory|ResourceExhaustedError.{0,400}(?i:failed to allocate)",
            "Out of memory while trying to allocate|CUDA_ERROR_OUT_OF_MEMORY",
            "(?:CUBLAS|CUDNN)_STATUS_ALLOC_FAILED|(?i:cuda|gpu).{0,200}out of memory",
        ],
        "{task} ran out of GPU memory.",
        "Lower the batch size, or use mixed precision or a GPU with more memory. Asking for more "
        "of the node's memory does not help.",
        context="ran out of memory trying to allocate",
    ),
    Rule(
        "gpu-libraries",
        [
            "DNN library (?:is not found|initialization failed)|Fail(?:ed)? to find the dnn",
            "Failed to get convolution algorithm|libdevice not found",
            "CUDA driver version is insufficient|no kernel image is available",
            r"lib(?:cu|nccl)\w*\.so[\d.]*: cannot open shared object",
        ],
        "The CUDA libraries in {task}'s environment are missing, or do not match its TensorFlow.",
        FIX_CUDA,
        context="Loaded runtime CuDNN library|Could not load (?:dynamic )?library",
    ),
    *_no_gpu(NO_GPU),
    *_no_gpu(("^IndexError: list index out of range",), frames=GPU_LIST),
    *_no_gpu(("^AssertionError",), frames=GPU_COUNTED),
    NODE_FAILURE,
    PREEMPTED,
)
