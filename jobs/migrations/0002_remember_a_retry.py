from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("jobs", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempt",
            name="retry_due",
            field=models.DateTimeField(blank=True, null=True),
        ),
    ]
