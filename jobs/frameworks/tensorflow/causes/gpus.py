"""TensorFlow has no GPU, cannot use it, or has filled its memory."""

from jobs.frameworks.causes import Cause, Clue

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


def _has_gpus(clue: Clue) -> bool:
    return clue.case.plan.gpus > 0


def _no_gpu(signs: tuple[str, ...], frames: str = "") -> tuple[Cause, Cause]:
    return (
        Cause(
            "gpu-not-requested",
            signs,
            "{task} needs a GPU, but the job asked for none.",
            "Ask for a GPU, or let the script fall back to the CPU.",
            lambda clue: {"gpus_per_node": clue.case.spec.workers_per_node},
            frames=frames,
            when=lambda clue: not _has_gpus(clue),
        ),
        Cause(
            "gpu-not-seen",
            signs,
            "{task} asked for a GPU that TensorFlow could not see.",
            f"Each worker's GPUs are numbered from 0, and other roles get none. {FIX_CUDA}",
            frames=frames,
            when=_has_gpus,
            context=GPU_UNSEEN,
        ),
    )


CAUSES = (
    Cause(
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
    Cause(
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
)
