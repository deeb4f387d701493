"""An import hook that serves the old names, so that today's modules need not mention them."""

import functools
import inspect
import pkgutil
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from importlib.abc import MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec, spec_from_file_location
from types import ModuleType
from typing import Any, TypeVar

from jobs.compat.moved_modules import MODULES
from jobs.compat.moved_names import ARGUMENTS, ATTRIBUTES, NAMES, WRAPPED

T = TypeVar("T")

# What is done to one of today's modules as it loads, by the module's name.
_patches: dict[str, list[Callable[[ModuleType], None]]] = defaultdict(list)


def install() -> None:
    moved: dict[str, dict[str, str]] = defaultdict(dict)
    for old, new in NAMES.items():
        module, _, name = old.partition(":")
        moved[MODULES.get(module, module)][name] = new
    # A module is also an attribute of its package.
    for old, new in MODULES.items():
        package, _, name = old.rpartition(".")
        moved[MODULES.get(package, package)][name] = new
    for module, names in moved.items():
        _patches[module].append(functools.partial(_serve_names, names))
    _plan(_serve_attributes, ATTRIBUTES)
    _plan(_accept_arguments, ARGUMENTS)
    _plan(_wrap, WRAPPED)
    sys.meta_path.insert(0, Finder())
    # These began to load before the hook could see them.
    for module in _patches.keys() & sys.modules.keys():
        _patch(sys.modules[module])


class Finder(MetaPathFinder):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname in MODULES and (new := find_spec(MODULES[fullname])) and new.origin:
            return spec_from_file_location(
                fullname, new.origin, loader=AliasLoader(fullname, new.origin)
            )
        if fullname in _patches and (spec := PathFinder.find_spec(fullname, path)) and spec.origin:
            spec.loader = PatchingLoader(fullname, spec.origin)
            return spec
        return None


class AliasLoader(SourceFileLoader):
    """The old path gives the very same module, so that its state and its patches are shared."""

    def exec_module(self, module: ModuleType) -> None:
        _warn(module.__name__, MODULES[module.__name__])
        sys.modules[module.__name__] = import_module(MODULES[module.__name__])


class PatchingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _patch(module)


class RenamedAttribute:
    def __init__(self, old: str, new: str) -> None:
        self.old, self.new = old, new

    def __get__(self, instance: object, owner: type) -> Any:
        if instance is None:
            return getattr(owner, self.new, self)
        _warn(f"{owner.__name__}.{self.old}", f"{owner.__name__}.{self.new}")
        return getattr(instance, self.new)


def _patch(module: ModuleType) -> None:
    for patch in _patches[module.__name__]:
        patch(module)


def _plan(patch: Callable[[str, T, ModuleType], None], table: Mapping[str, T]) -> None:
    for target, change in table.items():
        module, _, path = target.partition(":")
        _patches[module].append(functools.partial(patch, path, change))


def _serve_names(names: Mapping[str, str], module: ModuleType) -> None:
    def look_up(name: str) -> Any:
        if name == "__all__":  # `import *` asks for it
            renamed = (each for each, new in names.items() if ":" in new)
            return [*(each for each in vars(module) if not each.startswith("_")), *renamed]
        if name not in names:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        _warn(name, names[name].replace(":", "."))
        return pkgutil.resolve_name(names[name])

    vars(module)["__getattr__"] = look_up


def _serve_attributes(path: str, renamed: Mapping[str, str], module: ModuleType) -> None:
    for old, new in renamed.items():
        setattr(getattr(module, path), old, RenamedAttribute(old, new))


def _accept_arguments(path: str, renamed: Mapping[str, str], module: ModuleType) -> None:
    *classes, name = path.split(".")
    owner = functools.reduce(getattr, classes, module)
    function = getattr(owner, name)

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        for old in renamed.keys() & keywords.keys():
            _warn(f"The argument {old} of {path}", renamed[old])
            keywords[renamed[old]] = keywords.pop(old)
        return function(*arguments, **keywords)

    signature, released = inspect.signature(function), {new: old for old, new in renamed.items()}
    shown = [each.replace(name=released.get(n, n)) for n, each in signature.parameters.items()]
    vars(call)["__signature__"] = signature.replace(parameters=shown)
    is_static = isinstance(inspect.getattr_static(owner, name), staticmethod)
    setattr(owner, name, staticmethod(call) if is_static else call)


def _wrap(name: str, wrapper: str, module: ModuleType) -> None:
    setattr(module, name, pkgutil.resolve_name(wrapper)(getattr(module, name)))


def _warn(old: str, new: str) -> None:
    warnings.warn(f"{old} has moved in Muster. It is now {new}.", DeprecationWarning, stacklevel=3)
