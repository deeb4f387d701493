"""The environment's TensorFlow, Keras or their dependencies do not suit the script."""

import re

from jobs.frameworks.causes import NO_MODULE, Cause, Clue
from jobs.frameworks.tensorflow.tf1 import old_name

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


CAUSES = (
    Cause(
        "estimator-removed",
        [
            r"module 'tensorflow[\w.]*' has no attribute 'estimator'",
            rf"{NO_MODULE}tensorflow(?:_|\.(?:\w+\.)*)estimator",
            "cannot import name '?estimator'? from 'tensorflow",
        ],
        "The script uses tf.estimator, which was removed in TensorFlow 2.16.",
        "Use an environment with TensorFlow 2.15 or older, or move the model to Keras.",
    ),
    Cause(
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
    Cause(
        "tf1-api",
        [
            r"module 'tensor[\w.]+' has no attribute '(?P<what>\w+)'",
            r"cannot import name '(?P<what>\w+)' from 'tensorflow",
        ],
        WRITTEN_FOR_TF1,
        COMPAT,
        when=_is_tf1_name,
    ),
    Cause(
        "tf1-api",
        [
            "unexpected keyword argument '(?P<what>keep_prob|keep_dims|reduction_indices)'",
            r"module '[\w.]*keras\.backend' has no attribute '(?P<what>[gs]et_session)'",
        ],
        WRITTEN_FOR_TF1,
        COMPAT,
    ),
    Cause(
        "tf1-graph",
        [
            "is not (?:compatible with|supported when) eager execution",
            "[Ww]hen eager execution is enabled",
            "The Session graph is empty",
        ],
        "The script builds a TensorFlow 1 graph, but TensorFlow 2's eager execution is on.",
        COMPAT,
    ),
    Cause(
        "tf-keras-missing",
        ["Keras cannot be imported", rf"{NO_MODULE}tf_keras", "do not have the tf_keras package"],
        "Legacy Keras needs the tf-keras package, which {task}'s environment does not have.",
        "Run `pip install tf-keras` in the environment, at TensorFlow's version. If the script "
        "works with Keras 3, turn legacy Keras off instead.",
        lambda clue: {"legacy_keras": False} if clue.case.plan.runtime.legacy_keras else {},
        context="TF_USE_LEGACY_KERAS",
    ),
    Cause(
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
    Cause(
        "tensorboard-missing",
        ["TBNotInstalledError|TensorBoard is not installed", rf"{NO_MODULE}tensorboard\b"],
        "The script writes summaries, but TensorBoard is not installed in its environment.",
        "Run `pip install tensorboard` there: TensorFlow no longer brings it along.",
    ),
    Cause(
        "protobuf-too-new",
        ["Descriptors cannot (?:not )?be created directly"],
        "The environment's protobuf is too new for its TensorFlow.",
        "Run `pip install 'protobuf<3.21'` in the environment.",
    ),
    Cause(
        "protobuf-too-old",
        [r"cannot import name '\w+' from 'google\.protobuf", "Protobuf Gencode/Runtime"],
        "The environment's protobuf does not match its TensorFlow.",
        "Install TensorFlow again in the environment, so that pip picks the protobuf it needs.",
    ),
    Cause(
        "numpy-mismatch",
        [
            r"compiled using NumPy 1\.x|numpy\.dtype size changed|_ARRAY_API not found",
            r"numpy\._?core\.\w+ failed to import|removed in the NumPy 2\.0 release",
            "module 'numpy' has no attribute '(?:object|bool|int|float|typeDict)'",
        ],
        "The environment's NumPy is too new for a package that {task} uses.",
        "Install an older NumPy in the environment, or upgrade that package.",
    ),
    Cause(
        "tensorflow-missing",
        [rf"{NO_MODULE}tensorflow(?:'|$)"],
        "TensorFlow is not installed in the Python that ran {task}.",
        "Choose the environment that has it, or add the lines that activate it to this one.",
    ),
)
