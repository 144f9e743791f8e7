import uuid

import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("runs", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Listing",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                (
                    "created_at",
                    models.DateTimeField(default=django.utils.timezone.now, editable=False),
                ),
                ("card", models.JSONField(help_text="The method card, if it has one", null=True)),
                ("dependency_class", models.CharField(blank=True, max_length=2)),
                (
                    "dependencies",
                    models.JSONField(help_text="Null where the class is only claimed", null=True),
                ),
                (
                    "track",
                    models.CharField(
                        choices=[("sandboxed", "Sandboxed track"), ("open", "Open track")],
                        max_length=10,
                    ),
                ),
                (
                    "copied_references",
                    models.PositiveIntegerField(
                        help_text="Translations that equal a long reference; 0 unless most do"
                    ),
                ),
                ("disqualified_at", models.DateTimeField(blank=True, null=True)),
                ("disqualification_reason", models.TextField(blank=True)),
                (
                    "created_by",
                    models.ForeignKey(
                        db_index=False,
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "disqualified_by",
                    models.ForeignKey(
                        blank=True,
                        db_index=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "prediction_set",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="runs.predictionset",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
    ]
