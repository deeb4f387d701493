import inspect
import json

from django.db.migrations.loader import MigrationLoader

from tests.compat.released import checksum, every_release


@every_release
def test_released_migrations_are_unchanged(release):
    released = json.loads((release / "migrations.json").read_text())
    today = {
        f"{app}.{name}": checksum(inspect.getfile(type(migration)))
        for (app, name), migration in MigrationLoader(None).disk_migrations.items()
    }
    assert "jobs.0001_initial" in released
    assert {name: today.get(name) for name in released} == released, "Add a new migration instead."
