import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0008_attempt_outage_seen_at"),
    ]

    operations = [
        migrations.CreateModel(
            name="Dataset",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100)),
                ("path", models.CharField(max_length=1000)),
                ("description", models.CharField(blank=True, max_length=500)),
            ],
            options={
                "verbose_name": "data set",
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Dependency",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("uses_output", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="ModuleList",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("data", models.JSONField(blank=True, default=dict)),
                ("listed_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            name="PackageList",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("packages", models.JSONField(default=dict)),
            ],
        ),
        migrations.CreateModel(
            name="Tag",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(db_index=True, max_length=50)),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.RemoveIndex(
            model_name="job",
            name="job_by_lab_and_state",
        ),
        migrations.RemoveIndex(
            model_name="job",
            name="job_by_lab",
        ),
        migrations.RemoveIndex(
            model_name="job",
            name="job_by_owner",
        ),
        migrations.AddField(
            model_name="chore",
            name="result",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="job",
            name="dataset_paths",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="job",
            name="note",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.AddField(
            model_name="notice",
            name="sweep",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to="jobs.sweep",
            ),
        ),
        migrations.AddField(
            model_name="scriptversion",
            name="git",
            field=models.JSONField(blank=True, default=dict),
        ),
        migrations.AddField(
            model_name="sweep",
            name="noticed_at",
            field=models.DateTimeField(blank=True, null=True),
        ),
        migrations.AlterField(
            model_name="chore",
            name="kind",
            field=models.CharField(
                choices=[
                    ("greet", "Asking for the host key"),
                    ("test", "Connection test"),
                    ("connect", "Connect"),
                    ("renew", "Renewing the key"),
                    ("check", "Check"),
                    ("build", "Build"),
                    ("modules", "Listing the modules"),
                    ("fetch", "Fetch a URL"),
                    ("unpack", "Unpack"),
                    ("clone", "Clone"),
                ],
                max_length=10,
            ),
        ),
        migrations.AlterField(
            model_name="job",
            name="reason",
            field=models.CharField(
                blank=True,
                choices=[
                    ("task", "a task failed"),
                    ("setup", "its environment could not be set up"),
                    ("startup", "its nodes could not all start"),
                    ("staging", "its run folder could not be made"),
                    ("rejected", "the scheduler refused it"),
                    ("out_of_memory", "it ran out of memory"),
                    ("node_failure", "a node failed"),
                    ("preempted", "it was preempted"),
                    ("time_limit", "it reached its time limit"),
                    ("interrupted", "something outside Muster stopped it"),
                    ("scheduler", "its batch script ended without a verdict"),
                    ("dependency", "a job that it waited for did not succeed"),
                ],
                max_length=20,
            ),
        ),
        migrations.AddField(
            model_name="dataset",
            name="author",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
            ),
        ),
        migrations.AddField(
            model_name="dataset",
            name="cluster",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="datasets",
                to="jobs.cluster",
            ),
        ),
        migrations.AddField(
            model_name="dataset",
            name="lab",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="datasets", to="jobs.lab"
            ),
        ),
        migrations.AddField(
            model_name="dependency",
            name="job",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="dependencies",
                to="jobs.job",
            ),
        ),
        migrations.AddField(
            model_name="dependency",
            name="parent",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="+", to="jobs.job"
            ),
        ),
        migrations.AddField(
            model_name="job",
            name="parents",
            field=models.ManyToManyField(
                related_name="dependents",
                through="jobs.Dependency",
                through_fields=("job", "parent"),
                to="jobs.job",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                fields=["lab", "state", "-id", "sweep"], name="job_by_lab_and_state"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                fields=[
                    "lab",
                    "-id",
                    "state",
                    "owner",
                    "cluster",
                    "script_version",
                    "name",
                    "sweep",
                ],
                name="job_by_lab",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                fields=["owner", "-id", "lab", "state", "name", "sweep"], name="job_by_owner"
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("sweep__isnull", False)),
                fields=["sweep", "state", "gpu_hours"],
                name="job_by_sweep",
            ),
        ),
        migrations.AddIndex(
            model_name="job",
            index=models.Index(
                condition=models.Q(("note", ""), _negated=True),
                fields=["id"],
                name="job_with_a_note",
            ),
        ),
        migrations.AddField(
            model_name="modulelist",
            name="account",
            field=models.OneToOneField(
                on_delete=django.db.models.deletion.CASCADE,
                related_name="module_list",
                to="jobs.account",
            ),
        ),
        migrations.AddField(
            model_name="attempt",
            name="package_list",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="attempts",
                to="jobs.packagelist",
            ),
        ),
        migrations.AddField(
            model_name="tag",
            name="job",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.CASCADE, related_name="tags", to="jobs.job"
            ),
        ),
        migrations.AddConstraint(
            model_name="dataset",
            constraint=models.UniqueConstraint(
                fields=("lab", "cluster", "name"), name="one_dataset"
            ),
        ),
        migrations.AddConstraint(
            model_name="dependency",
            constraint=models.UniqueConstraint(fields=("job", "parent"), name="one_dependency"),
        ),
        migrations.AddConstraint(
            model_name="tag",
            constraint=models.UniqueConstraint(fields=("job", "name"), name="one_tag"),
        ),
    ]
