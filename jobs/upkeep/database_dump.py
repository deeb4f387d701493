"""The database as lines of JSON, which SQLite and PostgreSQL can both load.

The first line names the migrations that had been applied, so a later release can build that
schema, load the rows into it, and migrate them as it would a live database.
"""

import itertools
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

from django.apps.registry import Apps
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.models import Model

from jobs.errors import invalid

BATCH = 500


def dump(out: IO[str]) -> None:
    loader = MigrationExecutor(connection).loader
    applied = sorted(loader.applied_migrations)
    print(json.dumps(applied), file=out)
    with _snapshot():
        for model in _models(loader.project_state(applied).apps):
            rows = model._base_manager.values(*(f.attname for f in model._meta.concrete_fields))
            for row in rows.iterator():
                print(json.dumps([model._meta.label, row], default=str), file=out)


def load(lines: Iterator[bytes]) -> None:
    applied = [(app, name) for app, name in json.loads(next(lines))]
    executor = MigrationExecutor(connection)
    if not set(applied) <= set(executor.loader.graph.nodes):
        raise invalid("", "This backup was made by a later release of Muster. Upgrade first.")
    # Targets are reached in order, so each app's latest is enough.
    apps = executor.migrate(list(dict(applied).items())).apps
    with transaction.atomic():
        for label, rows in itertools.groupby(map(json.loads, lines), key=lambda line: line[0]):
            _insert(apps.get_model(label), (row for _, row in rows))
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), _models(apps)):
                cursor.execute(statement)


def _models(apps: Apps) -> list[type[Model]]:
    return list(apps.get_models(include_auto_created=True))


@contextmanager
def _snapshot() -> Iterator[None]:
    """One moment's view, which holds up no writer. `atomic` would take SQLite's write lock."""
    if connection.vendor == "postgresql":
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
    else:
        connection.ensure_connection()
        connection.connection.execute("BEGIN DEFERRED")
        try:
            yield
        finally:
            connection.connection.rollback()


def _insert(model: type[Model], rows: Iterable[dict[str, Any]]) -> None:
    fields = {field.attname: field for field in model._meta.concrete_fields}
    for field in fields.values():
        vars(field).update(auto_now=False, auto_now_add=False)  # the model is only a copy
    objects = (model(**{name: fields[name].to_python(row[name]) for name in row}) for row in rows)
    while batch := list(itertools.islice(objects, BATCH)):
        model._base_manager.bulk_create(batch)
