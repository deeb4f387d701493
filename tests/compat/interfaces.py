"""What Muster offers outside Python, one fact a line: commands, settings, routes and Celery tasks.

A later release must still list every line of an earlier one.
"""

import argparse
import inspect
import os
import runpy
import typing
from unittest import mock

from django.urls import get_resolver

from jobs import site, tasks
from jobs.schedulers import SCHEDULERS
from portal import celery
from portal.api.root import api
from portal.cli import client, server

# With these set, the settings go on to read the variables that depend on them.
SWITCHES = {
    "MUSTER_OIDC_ISSUER": "https://login.example.edu",
    "MUSTER_OIDC_CLIENT_ID": "muster",
    "MUSTER_OIDC_CLIENT_SECRET": "secret",
}


def every_interface():
    kinds = (_commands(), _settings(), _site_file(), _routes(), _api(), _celery_tasks())
    return [line for kind in kinds for line in sorted(set(kind))]


def _commands():
    commands = argparse.ArgumentParser().add_subparsers()
    server.add_commands(commands)
    client.add_commands(commands)
    for name, parser in commands.choices.items():
        yield f"command {name}"
        for action in parser._actions:
            takes = "" if action.nargs == 0 else f" takes {action.nargs or 1}"
            for flag in action.option_strings or [action.dest.upper()]:
                yield f"command {name} {flag}{takes}"
                yield from (f"command {name} {flag} {choice}" for choice in action.choices or ())


def _settings():
    read, look_up = set(), type(os.environ).__getitem__

    def recording(environ, name):
        read.add(name)
        return look_up(environ, name)

    with (
        mock.patch.dict(os.environ, SWITCHES),
        mock.patch.object(type(os.environ), "__getitem__", recording),
    ):
        settings = runpy.run_path(inspect.getfile(celery).replace("celery.py", "settings.py"))
    yield from (f"variable {name}" for name in read if name.startswith(("MUSTER", "REDIS", "DATA")))
    yield from (f"setting {name}" for name in settings if name.startswith(("MUSTER", "REDIS")))


def _site_file():
    schema = typing.get_type_hints(site.read_site)["return"].model_json_schema()
    yield from (f"site-file {field}" for field in _fields(schema, schema))
    for key, scheduler in SCHEDULERS.items():
        schema = scheduler.options_type.model_json_schema()
        yield f"scheduler {key}"
        yield from (f"scheduler {key} {field}" for field in _fields(schema, schema))


def _routes(patterns=None, prefix="/"):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        route = prefix + str(each.pattern)
        if hasattr(each, "url_patterns"):
            yield from _routes(each.url_patterns, route)
        else:
            yield f"route {route}"
            yield from [f"route {route} named {each.name}"] if each.name else []


def _api():
    document = api.get_openapi_schema()
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            name = f"api {method.upper()} {path}"
            yield f"{name} is {operation['operationId']}"
            yield from (f"{name} under {tag}" for tag in operation["tags"])
            for each in operation.get("parameters", ()):
                yield f"{name} {each['in']} {each['name']}"
            bodies = {"takes": operation.get("requestBody", {})} | operation["responses"]
            for way, body in bodies.items():
                if not str(way).startswith("4"):
                    for content in body.get("content", {}).values():
                        fields = _fields(content.get("schema", {}), document)
                        yield from (f"{name} {way} {field}" for field in fields)


def _celery_tasks():
    for name, task in celery.app.tasks.items():
        if name.startswith(tasks.__name__):
            yield f"celery-task {name}({', '.join(inspect.signature(task.run).parameters)})"


def _fields(schema, document, path=""):
    """Each field's dotted path in a JSON schema, and each value that it lists."""
    if reference := schema.get("$ref"):
        schema = document
        for step in reference.split("/")[1:]:
            schema = schema[step]
    yield from (f"{path}={value}" for value in schema.get("enum", ()))
    for name, inner in schema.get("properties", {}).items():
        yield (field := f"{path}.{name}".lstrip("."))
        yield from _fields(inner, document, field)
    within = [schema.get("items"), schema.get("additionalProperties"), *schema.get("anyOf", ())]
    for inner in [*within, *schema.get("patternProperties", {}).values()]:
        if isinstance(inner, dict):
            yield from _fields(inner, document, path)
