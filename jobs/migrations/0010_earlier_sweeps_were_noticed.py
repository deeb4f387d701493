from django.apps.registry import Apps
from django.db import migrations
from django.db.models import F


def mark_as_noticed(apps: Apps, _: object) -> None:
    """Their owners have been told of each run, so a notice of the whole would be a repeat."""
    apps.get_model("jobs", "Sweep").objects.update(noticed_at=F("created"))


class Migration(migrations.Migration):
    dependencies = [("jobs", "0009_chains_datasets_tags_and_packages")]

    operations = [migrations.RunPython(mark_as_noticed, migrations.RunPython.noop)]
