import uuid

import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="UsedValue",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "category",
                        "value",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                (
                    "category",
                    models.CharField(
                        choices=[
                            ("model", "Model"),
                            ("device", "Device"),
                            ("platform", "Platform"),
                            ("precision", "Precision"),
                            ("inference_mode", "Inference mode"),
                        ],
                        max_length=20,
                    ),
                ),
                ("value", models.CharField(max_length=200)),
            ],
        ),
        migrations.CreateModel(
            name="Option",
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
                (
                    "category",
                    models.CharField(
                        choices=[
                            ("model", "Model"),
                            ("device", "Device"),
                            ("platform", "Platform"),
                            ("precision", "Precision"),
                            ("inference_mode", "Inference mode"),
                        ],
                        max_length=20,
                    ),
                ),
                ("value", models.CharField(max_length=200, verbose_name="Value")),
                ("label", models.CharField(max_length=200, verbose_name="Display name")),
                ("enabled", models.BooleanField(default=True, verbose_name="Enabled")),
                (
                    "detects_language",
                    models.BooleanField(
                        default=False, verbose_name="Identifies the source language"
                    ),
                ),
                ("platform", models.CharField(blank=True, max_length=160, verbose_name="Platform")),
                ("sdk", models.CharField(blank=True, max_length=200, verbose_name="SDK")),
                (
                    "sdk_version",
                    models.CharField(blank=True, max_length=200, verbose_name="SDK version"),
                ),
            ],
            options={
                "ordering": ["category", "value"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("category"), models.F("value"), name="option_is_unique"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="DeviceOption",
            fields=[],
            options={
                "verbose_name": "device",
                "verbose_name_plural": "Devices",
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("methods.option",),
        ),
        migrations.CreateModel(
            name="ModelOption",
            fields=[],
            options={
                "verbose_name": "model",
                "verbose_name_plural": "Models",
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("methods.option",),
        ),
        migrations.CreateModel(
            name="ModeOption",
            fields=[],
            options={
                "verbose_name": "inference mode",
                "verbose_name_plural": "Inference modes",
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("methods.option",),
        ),
        migrations.CreateModel(
            name="PlatformOption",
            fields=[],
            options={
                "verbose_name": "platform",
                "verbose_name_plural": "Platforms",
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("methods.option",),
        ),
        migrations.CreateModel(
            name="PrecisionOption",
            fields=[],
            options={
                "verbose_name": "precision",
                "verbose_name_plural": "Precisions",
                "proxy": True,
                "indexes": [],
                "constraints": [],
            },
            bases=("methods.option",),
        ),
    ]
