import uuid

import django.contrib.postgres.fields
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("datasets", "0001_initial"),
        ("evaluators", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="EvaluatorJob",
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
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("preprocessing", "Preparing"),
                            ("running", "Running"),
                            ("cancelling", "Cancelling"),
                            ("completed", "Completed"),
                            ("partial_cancelled", "Partly cancelled"),
                            ("cancelled", "Cancelled"),
                            ("partial_failed", "Partly failed"),
                            ("failed", "Failed"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=20,
                    ),
                ),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                (
                    "order",
                    models.PositiveSmallIntegerField(
                        help_text="The place in its dataset job's chain"
                    ),
                ),
                ("total_items", models.PositiveIntegerField()),
                ("completed_items", models.PositiveIntegerField(default=0)),
                ("cached_items", models.PositiveIntegerField(default=0)),
                ("failed_items", models.PositiveIntegerField(default=0)),
                ("cancelled_items", models.PositiveIntegerField(default=0)),
                (
                    "passed_items",
                    models.PositiveIntegerField(default=0, help_text="At the default threshold"),
                ),
                ("score_sum", models.FloatField(default=0)),
                (
                    "corpus_score",
                    models.FloatField(blank=True, help_text="Null while active", null=True),
                ),
                (
                    "error",
                    models.JSONField(
                        blank=True, help_text="The Message that stopped the job", null=True
                    ),
                ),
                (
                    "fruitless_starts",
                    models.PositiveSmallIntegerField(
                        default=0, help_text="Starts since a score was last saved"
                    ),
                ),
                (
                    "resumed_at",
                    models.DateTimeField(blank=True, help_text="The latest start", null=True),
                ),
                (
                    "resumed_items",
                    models.PositiveIntegerField(default=0, help_text="`worked_items` at that time"),
                ),
            ],
            options={
                "ordering": ["order"],
            },
        ),
        migrations.CreateModel(
            name="PredictionSet",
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
                ("sha256", models.CharField(max_length=64)),
                ("blank_count", models.PositiveIntegerField(default=0)),
                (
                    "version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="prediction_sets",
                        to="datasets.datasetversion",
                    ),
                ),
            ],
            options={
                "ordering": ["created_at"],
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "name",
                        "queue",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("name", models.CharField(max_length=255)),
                ("queue", models.CharField(max_length=40)),
                ("last_seen", models.DateTimeField()),
            ],
        ),
        migrations.CreateModel(
            name="Evaluation",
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
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("preprocessing", "Preparing"),
                            ("running", "Running"),
                            ("cancelling", "Cancelling"),
                            ("completed", "Completed"),
                            ("partial_cancelled", "Partly cancelled"),
                            ("cancelled", "Cancelled"),
                            ("partial_failed", "Partly failed"),
                            ("failed", "Failed"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=20,
                    ),
                ),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("force_reevaluate", models.BooleanField(default=False)),
                ("cancel_requested", models.BooleanField(default=False)),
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
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="DatasetJob",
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
                    "status",
                    models.CharField(
                        choices=[
                            ("queued", "Queued"),
                            ("preprocessing", "Preparing"),
                            ("running", "Running"),
                            ("cancelling", "Cancelling"),
                            ("completed", "Completed"),
                            ("partial_cancelled", "Partly cancelled"),
                            ("cancelled", "Cancelled"),
                            ("partial_failed", "Partly failed"),
                            ("failed", "Failed"),
                        ],
                        db_index=True,
                        default="queued",
                        max_length=20,
                    ),
                ),
                ("started_at", models.DateTimeField(blank=True, null=True)),
                ("finished_at", models.DateTimeField(blank=True, null=True)),
                ("order", models.PositiveSmallIntegerField()),
                ("cancel_requested", models.BooleanField(default=False)),
                (
                    "evaluation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="dataset_jobs",
                        to="runs.evaluation",
                    ),
                ),
                (
                    "prediction_set",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="dataset_jobs",
                        to="runs.predictionset",
                    ),
                ),
            ],
            options={
                "ordering": ["order"],
            },
        ),
        migrations.CreateModel(
            name="Usage",
            fields=[
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="usage",
                        serialize=False,
                        to="runs.evaluatorjob",
                    ),
                ),
                ("calls", models.BigIntegerField(default=0)),
                ("verdicts", models.BigIntegerField(default=0)),
                ("input_tokens", models.BigIntegerField(default=0)),
                ("output_tokens", models.BigIntegerField(default=0)),
                (
                    "is_estimated",
                    models.BooleanField(default=False, help_text="A reply gave no token counts"),
                ),
                ("saved_input_tokens", models.BigIntegerField(default=0)),
                ("saved_output_tokens", models.BigIntegerField(default=0)),
                (
                    "origins",
                    models.JSONField(
                        default=dict, help_text="Reused scores, by the job that made them"
                    ),
                ),
                (
                    "highest_score",
                    models.FloatField(help_text="Blank translations aside", null=True),
                ),
            ],
        ),
        migrations.AddField(
            model_name="evaluatorjob",
            name="dataset_job",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="evaluator_jobs",
                to="runs.datasetjob",
            ),
        ),
        migrations.AddField(
            model_name="evaluatorjob",
            name="prompt_version",
            field=models.ForeignKey(
                blank=True,
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="jobs",
                to="evaluators.promptversion",
            ),
        ),
        migrations.AddField(
            model_name="evaluatorjob",
            name="revision",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="jobs",
                to="evaluators.revision",
            ),
        ),
        migrations.CreateModel(
            name="Caller",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "limit",
                    models.SmallIntegerField(help_text="The concurrency of its job's revision"),
                ),
                ("wanted", models.SmallIntegerField(default=0)),
                (
                    "held",
                    models.SmallIntegerField(
                        default=0, help_text="Calls that it may have in flight"
                    ),
                ),
                (
                    "evaluator",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="evaluators.evaluator",
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="callers",
                        to="runs.evaluatorjob",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="FlagIndex",
            fields=[
                (
                    "prediction_set",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="runs.predictionset",
                    ),
                ),
                ("bits", models.BinaryField(null=True)),
                ("starts", models.PositiveSmallIntegerField(default=0)),
                ("failed_at", models.DateTimeField(null=True)),
            ],
        ),
        migrations.CreateModel(
            name="Judgement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.BinaryField(db_index=True, help_text="See JudgeInput.cache_key")),
                ("score", models.FloatField()),
                ("reason", models.TextField()),
                ("input_tokens", models.IntegerField()),
                ("output_tokens", models.IntegerField()),
                (
                    "job",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.evaluatorjob",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Prediction",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "prediction_set_id",
                        "position",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("position", models.IntegerField(help_text="The position of its sample")),
                ("translation", models.TextField(blank=True)),
                ("predicted_language", models.TextField(blank=True)),
                (
                    "details",
                    models.JSONField(
                        help_text="A method's latency, tokens and tool calls", null=True
                    ),
                ),
                (
                    "prediction_set",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.predictionset",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Run",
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
                ("name", models.CharField(max_length=200)),
                ("model_family", models.CharField(max_length=200)),
                ("checkpoint_name", models.CharField(max_length=240)),
                ("model_version", models.CharField(blank=True, max_length=120)),
                ("notes", models.TextField(blank=True)),
                ("platform", models.CharField(max_length=160)),
                ("mode", models.CharField(max_length=40)),
                ("device", models.CharField(blank=True, max_length=200)),
                ("sdk", models.CharField(blank=True, max_length=200)),
                ("sdk_version", models.CharField(blank=True, max_length=200)),
                ("precision", models.CharField(blank=True, max_length=200)),
                ("detects_language", models.BooleanField(default=False)),
                ("manifest", models.JSONField(help_text="The result_info that was validated")),
                ("archived_at", models.DateTimeField(blank=True, null=True)),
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
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="predictionset",
            name="run",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="prediction_sets",
                to="runs.run",
            ),
        ),
        migrations.AddField(
            model_name="evaluation",
            name="run",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="evaluations",
                to="runs.run",
            ),
        ),
        migrations.CreateModel(
            name="Score",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "job_id",
                        "position",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("position", models.IntegerField(help_text="The position of its sample")),
                (
                    "status",
                    models.SmallIntegerField(
                        choices=[
                            (0, "Queued"),
                            (1, "Scoring"),
                            (2, "Scored"),
                            (3, "Cancelled"),
                            (4, "Failed"),
                            (5, "Unscored"),
                        ]
                    ),
                ),
                ("value", models.FloatField(help_text="Raw and unrounded", null=True)),
                (
                    "statistics",
                    models.BinaryField(help_text="A metric's counts, as int32", null=True),
                ),
                ("cached", models.BooleanField(db_default=False)),
                ("attempts", models.SmallIntegerField(db_default=1)),
                ("reason", models.TextField(db_default="")),
                (
                    "cause",
                    models.TextField(
                        db_default="", help_text="A code that groups failures, or BLANK"
                    ),
                ),
                ("error", models.JSONField(help_text="A Message", null=True)),
                ("raw_reply", models.TextField(db_default="", help_text="A failure's last reply")),
                ("input_tokens", models.IntegerField(db_default=0)),
                ("output_tokens", models.IntegerField(db_default=0)),
                (
                    "origin_id",
                    models.UUIDField(help_text="The job whose call made a reused score", null=True),
                ),
                (
                    "job",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.evaluatorjob",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Summary",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "columns",
                    models.BinaryField(
                        help_text="A record for each position: see apps.runs.arrays"
                    ),
                ),
                ("aggregates", models.JSONField()),
                (
                    "job",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="runs.evaluatorjob",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Budget",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("tokens", models.BigIntegerField(null=True)),
                ("cost", models.FloatField(help_text="In the revision's currency", null=True)),
                (
                    "prompt_version",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="evaluators.promptversion",
                    ),
                ),
                (
                    "revision",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="evaluators.revision",
                    ),
                ),
                (
                    "evaluation",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="budgets",
                        to="runs.evaluation",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("evaluation"),
                        models.F("revision"),
                        models.F("prompt_version"),
                        name="one_budget_for_each_choice",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="PendingCall",
            fields=[
                (
                    "pk",
                    models.CompositePrimaryKey(
                        "job_id",
                        "position",
                        blank=True,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("position", models.IntegerField(help_text="The first of `positions`")),
                ("key", models.BinaryField()),
                (
                    "positions",
                    django.contrib.postgres.fields.ArrayField(
                        base_field=models.IntegerField(), size=None
                    ),
                ),
                (
                    "caller",
                    models.BigIntegerField(
                        db_default=0, help_text="Claimed while this Caller exists"
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="runs.evaluatorjob",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("job", "key"), name="one_call_per_input")
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="predictionset",
            constraint=models.UniqueConstraint(
                models.F("run"), models.F("version"), name="one_set_for_each_version"
            ),
        ),
        migrations.AddIndex(
            model_name="score",
            index=models.Index(
                condition=models.Q(("status", 4)),
                fields=["job", "cause", "position"],
                name="failed_scores",
            ),
        ),
        migrations.AddConstraint(
            model_name="score",
            constraint=models.CheckConstraint(
                condition=models.Q(
                    models.Q(("status", 2), ("value__isnull", False)),
                    models.Q(models.Q(("status", 2), _negated=True), ("value__isnull", True)),
                    _connector="OR",
                ),
                name="only_a_completed_score_has_a_value",
            ),
        ),
    ]
