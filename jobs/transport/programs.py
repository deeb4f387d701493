"""A module of jobs.remote as one text that the login node's Python can run."""

import re
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

SIBLING = re.compile(r"^from (jobs\.remote\.\w+) import ", re.MULTILINE)
INSTALL = """import sys
sys.modules[{name!r}] = type(sys)({name!r})
exec({text!a}, vars(sys.modules[{name!r}]))
"""


@cache
def source_of(module: ModuleType) -> bytes:
    """The modules from which it imports, by `from jobs.remote.NAME import`, are sent before it."""
    *imported, (_, own) = _with_imports(module).items()
    texts = [INSTALL.format(name=name, text=text) for name, text in imported]
    return "".join([*texts, own]).encode()


def _with_imports(module: ModuleType) -> dict[str, str]:
    text = Path(module.__file__ or "").read_text(encoding="utf-8")
    found: dict[str, str] = {}
    for name in SIBLING.findall(text):
        found |= _with_imports(import_module(name))
    return found | {module.__name__: text}
