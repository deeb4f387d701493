"""Write down what a release offers. With that release first on PYTHONPATH, run:

python tests/compat/list_surface.py tests/compat/releases/COMMIT
"""

import argparse
import os
import tempfile
from pathlib import Path

import django

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as data:
        os.environ.update(MUSTER_DATA=data, DJANGO_SETTINGS_MODULE="portal.settings")
        django.setup()
        import interfaces
        import python_names

        lists = {"interfaces": interfaces.every_interface()}
        lists["python-names"] = list(python_names.every_public_name())
    for name, lines in lists.items():
        (options.folder / f"{name}.txt").write_text("\n".join(lines) + "\n")
