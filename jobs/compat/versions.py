"""jobs.remote.versions as it was released: a script that needs no arguments."""

import runpy
from pathlib import Path


def main() -> None:
    script = Path(__file__).parents[1] / "remote" / "package_versions.py"
    variables = ["TF_CPP_MIN_LOG_LEVEL=2", "TF_USE_LEGACY_KERAS=0"]
    runpy.run_path(str(script))["main"]([*variables, "tensorflow", "keras", "tf_keras"])


if __name__ == "__main__":
    main()
