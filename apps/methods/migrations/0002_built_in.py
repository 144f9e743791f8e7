"""A migration runs once, so an option that somebody deletes stays deleted."""

from typing import Any

from django.db import migrations

# Category, value, label and a device's platform.
OPTIONS = [
    ("model", "qwen3-0.6b", "Qwen3-0.6B", ""),
    ("precision", "fp32", "FP32", ""),
    ("precision", "fp16", "FP16", ""),
    ("precision", "bf16", "BF16", ""),
    ("precision", "int8", "INT8", ""),
    ("precision", "int4", "INT4", ""),
    ("platform", "nvidia", "NVIDIA", ""),
    ("platform", "axera", "Axera", ""),
    ("device", "nvidia-1080ti", "NVIDIA 1080 Ti", "nvidia"),
    ("device", "nvidia-2080ti", "NVIDIA 2080 Ti", "nvidia"),
    ("device", "ax650", "Axera 650", "axera"),
    ("inference_mode", "default", "Default", ""),
    ("inference_mode", "thinking", "Thinking", ""),
    ("inference_mode", "non_thinking", "Non-thinking", ""),
]


def add_options(apps: Any, schema_editor: Any) -> None:
    option = apps.get_model("methods", "Option")
    option.objects.bulk_create(
        option(category=category, value=value, label=label, platform=platform)
        for category, value, label, platform in OPTIONS
    )


class Migration(migrations.Migration):
    dependencies = [("methods", "0001_initial")]

    operations = [migrations.RunPython(add_options)]
