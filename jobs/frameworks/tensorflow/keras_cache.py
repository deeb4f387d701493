"""Where Keras looks for a file before it downloads it, as far as a traceback shows."""

import posixpath
import re
from urllib.parse import urlsplit

FAILURE = re.compile(r"URL fetch failure on (\S{1,1000}): ")
# A data set's or a model's own module.
CALLER = re.compile(r'keras/(?:src/)?(datasets|applications)/(\w{1,40})\.py"')
# Keras 3 has file_utils.py, and Keras 2 has data_utils.py.
KERAS_3 = re.compile(r'/file_utils\.py", line \d+, in get_file')
# In Keras 2, and in Keras 3.16.
ARCHIVES = {
    "cifar10": ("cifar-10-batches-py.tar.gz", "cifar-10-batches-py-target_archive"),
    "cifar100": ("cifar-100-python.tar.gz", "cifar-100-python-target_archive"),
}


def failed_download(traceback: str) -> tuple[str, str] | None:
    """A script's own call of get_file may name any place, so that has none."""
    if not (failure := FAILURE.search(traceback)):
        return None
    url, caller = failure[1], CALLER.search(traceback)
    if not caller:
        return url, ""
    kind, module = caller.groups()
    name = posixpath.basename(urlsplit(url).path)
    if module in ARCHIVES:
        name = ARCHIVES[module][bool(KERAS_3.search(traceback))]
    folder = "datasets/fashion-mnist" if module == "fashion_mnist" else "datasets"
    return url, f"~/.keras/{folder if kind == 'datasets' else 'models'}/{name}"
