"""A release's Python names, one a line, and the check that one of them still works.

    jobs.errors                               a module
    jobs.errors:invalid(field, message)       a function, a class or a method, with its arguments
    jobs.errors:Problem.field                 a constant or an attribute

A default that is not a plain literal is written as `...`.
"""

import ast
import importlib
import inspect
import math
import pkgutil
import re
import textwrap
from enum import Enum
from functools import cache
from inspect import Parameter
from pathlib import Path

ARCHITECTURE = Path(__file__).parents[2] / "docs/architecture.md"
PACKAGES = ("jobs", "portal")
LITERALS = (type(None), bool, int, float, str)
VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)
POSITIONAL = (Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD)


def every_public_name():
    for module in _modules():
        yield from _lines_for(module, _names_defined_in(module))


def offered_names():
    """Those in the table of docs/architecture.md."""
    section = ARCHITECTURE.read_text().partition("### Python names")[2]
    for module, names in re.findall(r"(?m)^\| `([\w.]+)` \| (.+) \|$", section):
        yield from _lines_for(importlib.import_module(module), re.findall(r"\w+", names))


def fault_in(line):
    """Why a program that uses this name would now break, or None."""
    path, bracket, arguments = line.partition("(")
    module, _, name = path.partition(":")
    name, _, member = name.partition(".")
    try:
        value = importlib.import_module(module)
        value = getattr(value, name) if name else value
        if member and (bracket or member not in _members_of(value)):
            value = getattr(value, member)
    except (ImportError, AttributeError) as error:
        return str(error)
    return _fault_in_call(value, f"({arguments}") if bracket else None


def _fault_in_call(function, arguments):
    stand_in = eval(f"lambda {arguments[1:-1]}: None", {"inf": math.inf})
    released = inspect.signature(stand_in).parameters
    today = inspect.signature(function)
    named = {name: each for name, each in released.items() if each.kind not in VARIADIC}
    in_order = [name for name, each in named.items() if each.kind in POSITIONAL]
    by_keyword = {name: 0 for name, each in named.items() if each.kind != each.POSITIONAL_ONLY}
    by_position = [name for name in in_order if name not in by_keyword]
    required = {name: 0 for name in by_keyword if named[name].default is Parameter.empty}
    try:
        today.bind(*by_position, **by_keyword)
        today.bind(*by_position, **required)
        bound = today.bind_partial(*in_order).arguments
    except TypeError as error:
        return f"It is now {today}: {error}"
    if any(name != given for name, given in bound.items() if isinstance(given, str)):
        return f"Its arguments are now in another order: {today}"
    kinds = {each.kind for each in today.parameters.values()}
    if any(each.kind in VARIADIC and each.kind not in kinds for each in released.values()):
        return f"It no longer takes any number of arguments: {today}"
    for name, each in named.items():
        if type(each.default) in LITERALS and today.parameters[name].default != each.default:
            return f"The default of {name} has changed: {today}"
    return None


def _lines_for(module, names):
    yield module.__name__
    for name in names:
        value = getattr(module, name)
        yield f"{module.__name__}:{name}{_arguments_of(value)}"
        if inspect.isclass(value) and value.__module__.startswith(module.__name__):
            for member in sorted(_members_of(value)):
                arguments = _arguments_of(getattr(value, member, None))
                yield f"{module.__name__}:{name}.{member}{arguments}"


def _modules():
    for package in map(importlib.import_module, PACKAGES):
        yield package
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            if not found.name.endswith("__main__") and ".migrations" not in found.name:
                yield importlib.import_module(found.name)


def _names_defined_in(module):
    names = list(getattr(module, "__all__", ()))
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.append(node.name)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            stores = (each for each in ast.walk(node) if _is_stored(each, ast.Name))
            names += [each.id for each in stores if hasattr(module, each.id)]
    return [name for name in dict.fromkeys(names) if not name.startswith("_")]


@cache
def _members_of(kind):
    """What Muster's own code gives the class and its instances."""
    names = set(getattr(kind, "declared_fields", ()))
    for base in kind.__mro__:
        if base.__module__.partition(".")[0] in PACKAGES and (body := _body_of(base)):
            names.update(node.name for node in body if hasattr(node, "name"))
            for statement in body:
                is_field = isinstance(statement, ast.Assign | ast.AnnAssign)
                for node in ast.walk(statement):
                    if is_field and _is_stored(node, ast.Name) and not _is_a_loops(node, statement):
                        names.add(node.id)
                    elif _is_stored(node, ast.Attribute) and ast.unparse(node.value) == "self":
                        names.add(node.attr)
    return {name for name in names if not name.startswith("_")}


def _body_of(kind):
    try:
        return ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0].body
    except OSError:  # a generic class's instantiation
        return []


def _is_stored(node, kind):
    return isinstance(node, kind) and isinstance(node.ctx, ast.Store)


def _is_a_loops(name, statement):
    loops = (node for node in ast.walk(statement) if isinstance(node, ast.comprehension))
    return any(name in ast.walk(loop.target) for loop in loops)


def _arguments_of(value):
    is_own = str(getattr(value, "__module__", "")).partition(".")[0] in PACKAGES
    is_class = inspect.isclass(value) and not issubclass(value, Enum)
    if not (is_own and (is_class or inspect.isroutine(inspect.unwrap(value)))):
        return ""
    if is_class and getattr(value.__init__, "__module__", "").startswith("django."):
        return ""
    try:
        parameters = inspect.signature(value).parameters.values()
    except (ValueError, TypeError):  # an exception that has the built-in constructor
        return ""
    bare = [
        each.replace(annotation=each.empty, default=_plain(each.default)) for each in parameters
    ]
    return str(inspect.Signature(bare)).replace("Ellipsis", "...")


def _plain(default):
    return default if default is Parameter.empty or type(default) in LITERALS else ...
