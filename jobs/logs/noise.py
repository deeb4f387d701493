"""What TensorFlow prints in healthy runs. It is dimmed, never hidden."""

import re

# The prefix of TensorFlow's C++ messages, since 2.17 and before it.
NATIVE = r"(?:[IWE]\d{4} [\d:.]+ +\d+ |\d{4}-\d\d-\d\d [\d:.]+: [IWE] )\S+:\d+\] +"
NATIVE_NOISE = (
    "oneDNN custom operations are on",
    "This TensorFlow binary is optimized",
    "Your CPU supports instructions",
    "CPU Frequency:",
    "failed call to cuInit",
    "Could not find cuda drivers on your machine",
    "Unable to register cu(?:DNN|FFT|BLAS) factory",
    "computation placer already registered",
    "TF-TRT Warning",
    "successful NUMA node read",
    "Successfully opened dynamic library",
    "kernel driver does not appear to be running",
    "XLA service 0x",
    r"StreamExecutor device \(",
    "Compiled cluster using XLA",
    "disabling MLIR crash reproducer",
    "MLIR V1 optimization pass is not enabled",
    "Initialize GrpcChannelCache",
    "Creating (?:a?sync )?eager service context",
    "Memory patch applied",
    "Ignoring error status when releasing multi-device function handle",
    "Input of GeneratorDatasetOp::Dataset will not be optimized",
    "Local rendezvous is aborting with status: (?:OUT_OF_RANGE|ABORTED: Cleanup)",
    "SessionOptions: ",
)
OTHER_NOISE = (
    "WARNING: All log messages before absl::InitializeLog",
    "To enable the following instructions:",
    "To enable them in other operations, rebuild TensorFlow",
    "=== Source Location Trace: ===",
    r"(?:\./)?(?:external|tensorflow|third_party)/\S+\.(?:cc|h):\d+$",
    r"WARNING:tensorflow:From \S+/(?:site|dist)-packages/.{0,300} is deprecated",
    "Instructions for updating:$",
    # The rest of SessionOptions, which a server prints for each client.
    r" *(?:device_count|\w+_options|experimental) \{$",
    r'(?:  key: "[CG]PU"|  value: \d+|allow_soft_placement: true| *\})$',
)
NOISE = re.compile("|".join([f"{NATIVE}(?:{'|'.join(NATIVE_NOISE)})", *OTHER_NOISE]))


def is_noise(text: str) -> bool:
    return NOISE.match(text) is not None
