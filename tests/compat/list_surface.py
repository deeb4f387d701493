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
    parser.add_argument("--every-name", action="store_true", help="as the first release offered")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as data:
        os.environ.update(MUSTER_DATA=data, DJANGO_SETTINGS_MODULE="portal.settings")
        django.setup()
        import interfaces
        import python_names

        names = python_names.every_public_name if options.every_name else python_names.offered_names
        lists = {"interfaces": interfaces.every_interface(), "python-names": list(names())}
    for name, lines in lists.items():
        (options.folder / f"{name}.txt").write_text("\n".join(lines) + "\n")
