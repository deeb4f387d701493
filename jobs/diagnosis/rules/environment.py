"""The environment lacks something, or has a version that the script was not written for."""

import re

from jobs.diagnosis.rules.rule import Clue, Rule
from jobs.frameworks.tensorflow.tf1 import old_name

NO_MODULE = "No module named '?"
WRITTEN_FOR_TF1 = (
    "The script was written for TensorFlow 1 (it uses {what}), and this is TensorFlow 2."
)
COMPAT = (
    "Replace the import with `import tensorflow.compat.v1 as tf` and call "
    "`tf.disable_v2_behavior()`, or use an environment with TensorFlow 1.15."
)


def _is_tf1_name(clue: Clue) -> bool:
    # tf.train is known to Python as tensorflow._api.v2.train, and tf.summary by several names.
    module = re.search(r"'tensor(?:flow|board)[\w.]*?(\.(?!v2')\w+)?(?:\.v2)?'", clue.line)
    inner = module[1] if module and module[1] else ""
    return old_name(f"tensorflow{inner}.{clue.what}") is not None


RULES = (
    Rule(
        "estimator-removed",
        [
            r"module 'tensorflow[\w.]*' has no attribute 'estimator'",
            rf"{NO_MODULE}tensorflow(?:_|\.(?:\w+\.)*)estimator",
            "cannot import name '?estimator'? from 'tensorflow",
        ],
        "The script uses tf.estimator, which was removed in TensorFlow 2.16.",
        "Use an environment with TensorFlow 2.15 or older, or move the model to Keras.",
    ),
    Rule(
        "tf1-contrib",
        [
            rf"{NO_MODULE}(?P<what>tensorflow\.(?:contrib|examples))",
            r"module 'tensorflow[\w.]*' has no attribute 'contrib'",
        ],
        "The script was written for TensorFlow 1: it uses {what}, which TensorFlow 2 removed.",
        "Use an environment with TensorFlow 1.15, or replace that code. "
        "tensorflow.compat.v1 does not have it.",
        what="tf.contrib",
    ),
    Rule(
        "tf1-api",
        [
            r"module 'tensor[\w.]+' has no attribute '(?P<what>\w+)'",
            r"cannot import name '(?P<what>\w+)' from 'tensorflow",
        ],
        WRITTEN_FOR_TF1,
        COMPAT,
        when=_is_tf1_name,
    ),
    Rule(
        "tf1-api",
        [
            "unexpected keyword argument '(?P<what>keep_prob|keep_dims|reduction_indices)'",
            r"module '[\w.]*keras\.backend' has no attribute '(?P<what>[gs]et_session)'",
        ],
        WRITTEN_FOR_TF1,
        COMPAT,
    ),
    Rule(
        "tf1-graph",
        [
            "is not (?:compatible with|supported when) eager execution",
            "[Ww]hen eager execution is enabled",
            "The Session graph is empty",
        ],
        "The script builds a TensorFlow 1 graph, but TensorFlow 2's eager execution is on.",
        COMPAT,
    ),
    Rule(
        "tf-keras-missing",
        ["Keras cannot be imported", rf"{NO_MODULE}tf_keras", "do not have the tf_keras package"],
        "Legacy Keras needs the tf-keras package, which {task}'s environment does not have.",
        "Run `pip install tf-keras` in the environment, at TensorFlow's version. If the script "
        "works with Keras 3, turn legacy Keras off instead.",
        lambda clue: {"legacy_keras": False} if clue.case.plan.runtime.legacy_keras else {},
        context="TF_USE_LEGACY_KERAS",
    ),
    Rule(
        "keras2-api",
        [
            "is (?:not available with|not supported in|deprecated in) Keras 3",
            "Keras 3 only supports|A KerasTensor cannot be used as input to a TensorFlow function",
            r"has no attribute '(?:(?:fit|evaluate|predict)_generator|reset_states)'",
            r"(?:fit|evaluate|predict)\(\) got an .{0,30} '(?:workers|use_multiprocessing)'",
            r"ModelCheckpoint\.__init__\(\) got an .{0,30} '(?:period|save_format|options)'",
            r"module 'keras\.(?:api\.|src\.|_tf_keras\.keras\.)?backend' has no attribute",
            "cannot import name '(?:ImageDataGenerator|np_utils|Tokenizer)' from 'keras",
            r"Argument\(s\) not recognized: \{'(?:lr|decay)'",
            r"must end in `\.(?:weights\.h5|keras)`|Invalid filepath extension for saving",
            r"module '[\w.]*keras[\w.]*' has no attribute 'experimental'",
            rf"{NO_MODULE}(?:tensorflow\.)?keras\.(?:engine|wrappers|(?:layers|utils|preprocessing)\.)",
        ],
        "The script was written for Keras 2, and this environment has Keras 3.",
        "Install tf-keras in the environment and turn on legacy Keras, or update the call. "
        "Legacy Keras changes only `tf.keras`, so import from there, and not from `keras`.",
        {"legacy_keras": True},
    ),
    Rule(
        "tensorboard-missing",
        ["TBNotInstalledError|TensorBoard is not installed", rf"{NO_MODULE}tensorboard\b"],
        "The script writes summaries, but TensorBoard is not installed in its environment.",
        "Run `pip install tensorboard` there: TensorFlow no longer brings it along.",
    ),
    Rule(
        "protobuf-too-new",
        ["Descriptors cannot (?:not )?be created directly"],
        "The environment's protobuf is too new for its TensorFlow.",
        "Run `pip install 'protobuf<3.21'` in the environment.",
    ),
    Rule(
        "protobuf-too-old",
        [r"cannot import name '\w+' from 'google\.protobuf", "Protobuf Gencode/Runtime"],
        "The environment's protobuf does not match its TensorFlow.",
        "Install TensorFlow again in the environment, so that pip picks the protobuf it needs.",
    ),
    Rule(
        "numpy-mismatch",
        [
            r"compiled using NumPy 1\.x|numpy\.dtype size changed|_ARRAY_API not found",
            r"numpy\._?core\.\w+ failed to import|removed in the NumPy 2\.0 release",
            "module 'numpy' has no attribute '(?:object|bool|int|float|typeDict)'",
        ],
        "The environment's NumPy is too new for a package that {task} uses.",
        "Install an older NumPy in the environment, or upgrade that package.",
    ),
    Rule(
        "tensorflow-missing",
        [rf"{NO_MODULE}tensorflow(?:'|$)"],
        "TensorFlow is not installed in the Python that ran {task}.",
        "Choose the environment that has it, or add the lines that activate it to this one.",
    ),
    Rule(
        "package-missing",
        [
            rf"{NO_MODULE}(?P<what>[\w.]+)",
            r"Missing optional dependency '(?P<what>[\w.]+)'",
            r"^ImportError: .{0,200}pip install (?:-U |--upgrade )?(?P<what>\w[\w-]*)",
            r"^ImportError: Could not import (?P<what>PIL)\b",
        ],
        "{task} could not import {what}: the module is not installed in its environment.",
        "Install the package that provides {what}, or choose an environment that has it. If it "
        "is your own code, upload the whole folder.",
    ),
    Rule(
        "library-missing",
        [
            r"(?<![\w.+-])(?P<what>[\w.+-]{1,100}): cannot open shared object file",
            r"version `(?P<what>(?:GLIBC|GLIBCXX|CXXABI)_[\d.]+)' not found",
        ],
        "{task} needs the system library {what}, which its node does not have.",
        "Load the module that provides it in the environment's set-up, or use a container.",
    ),
)

# These are tried on a node's set-up output.
SETUP_RULES = (
    Rule(
        "conda-not-ready",
        ["Run 'conda init'|not been properly configured to use 'conda activate'"],
        "conda is not initialised in a batch job's shell.",
        'Put `eval "$(conda shell.bash hook)"` before `conda activate` in the set-up.',
    ),
    Rule(
        "conda-environment-missing",
        [
            r"Could not find conda environment: (?P<what>\S+)",
            r"Not a conda environment: (?P<what>\S+)",
        ],
        "There is no conda environment named {what}.",
        "Correct its name in the set-up. `conda env list` on the cluster shows them all.",
    ),
    Rule(
        "module-unknown",
        [
            r"Unable to locate a modulefile for '(?P<what>[^']+)'",
            r'module\(s\) are unknown: "(?P<what>[^"]+)"',
        ],
        "The cluster has no module named {what}.",
        "Correct its name in the set-up. `module avail` on the cluster shows them all.",
    ),
    Rule(
        "command-missing",
        [r"(?<!\S)(?P<what>[^\s:]{1,200}): (?:(?:[Cc]ommand )?not found|No such file)"],
        "The node could not find {what}.",
        "Correct the environment's set-up or its Python. Compute nodes may lack folders and "
        "programs that the login node has.",
    ),
)
