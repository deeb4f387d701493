"""Runs inside an environment, and reports the versions that a script would get there."""

import importlib
import json
import os
import platform
import sys
import traceback


def main() -> None:
    # A login node is shared, and often allows a user few threads.
    os.environ.update(CUDA_VISIBLE_DEVICES="", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    os.environ.update(TF_CPP_MIN_LOG_LEVEL="2", TF_USE_LEGACY_KERAS="0")
    print("Python", platform.python_version(), "is", sys.executable, flush=True)
    found = {"python": platform.python_version()}
    errors = {}
    for name in ("tensorflow", "keras", "tf_keras"):
        try:
            found[name] = str(importlib.import_module(name).__version__)
            print(name, found[name], flush=True)
        except Exception as error:
            errors[name] = f"{type(error).__name__}: {error}".strip()
            if getattr(error, "name", None) != name:
                traceback.print_exc()
    print("\nmuster-result:", json.dumps({"found": found, "errors": errors}), flush=True)


if __name__ == "__main__":
    main()
