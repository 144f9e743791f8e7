"""The flags of a run's predictions. A worker finds them when they are first asked for."""

from datetime import timedelta
from uuid import UUID

import numpy as np
from celery import shared_task
from django.db.models import F
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from numpy.typing import NDArray

from apps.datasets.models import Sample
from apps.runs.models import Prediction, PredictionSet
from apps.runs.models.flags import FlagIndex
from apps.runs.pending import spans
from translateeval.core.flags import Flag, flag_translation
from translateeval.core.messages import ConflictError, Message
from translateeval.web.locks import held_keys, holding, lock_key
from translateeval.web.queues import IMPORTS, reconciles, send
from translateeval.web.stopping import is_stopping
from translateeval.web.tables import fetch_binary

# What a `flag` filter accepts, with the bits that it looks for.
FILTERS = {"any": ~Flag(0)} | {str(flag.name).lower(): flag for flag in Flag}
LABELS = {
    "any": _("Any flag"),
    "blank": _("Blank"),
    "source_copied": _("Source copied"),
    "wrong_script": _("Wrong script or language"),
    "traditional": _("Traditional script"),
    "repetition": _("Runaway repetition"),
    "too_short": _("Far too short"),
    "too_long": _("Far too long"),
    "numbers_changed": _("Numbers changed"),
    "leaked_thinking": _("Leaked thinking"),
    "chat_preamble": _("Chat preamble"),
}

MAX_STARTS = 3
RETRY_AFTER = timedelta(minutes=1)

_SPAN = 4000


class FlagError(ConflictError):
    """The worker could not find the flags. A reader may ask again after `RETRY_AFTER`."""


def flags_of(prediction_set_id: UUID) -> NDArray[np.uint16] | None:
    """Each position's `Flag` bits, or None while a worker is finding them. Raises FlagError."""
    rows = fetch_binary(
        "SELECT bits FROM runs_flagindex WHERE prediction_set_id = %s", [prediction_set_id]
    )
    if not rows:
        FlagIndex.objects.get_or_create(prediction_set_id=prediction_set_id)
        _send(prediction_set_id)
    elif rows[0][0]:
        return np.frombuffer(rows[0][0], "<u2")
    failed = FlagIndex.objects.filter(pk=prediction_set_id, failed_at__isnull=False)
    if failed.filter(failed_at__lt=timezone.now() - RETRY_AFTER).update(starts=0, failed_at=None):
        _send(prediction_set_id)
    elif failed.exists():
        raise FlagError(
            Message(
                "The worker failed or died %(count)s times while finding the flags. "
                "Its log has the details. Try again in a minute.",
                count=MAX_STARTS,
            )
        )
    return None


def matches_flag(prediction_set_id: UUID, name: str) -> NDArray[np.bool_]:
    """Whether each position raises a flag of `FILTERS`. ConflictError until that is known."""
    bits = flags_of(prediction_set_id)
    if bits is None:
        raise ConflictError(Message("The flags are still being found. Try again in a moment."))
    return np.asarray(bits & int(FILTERS[name]) > 0)


def flag_names(sample: Sample, translation: str) -> list[str]:
    """The flags of one prediction, as keys of `LABELS`, without waiting for a worker."""
    flags = flag_translation(sample.source, translation, sample.references)
    return [str(flag.name).lower() for flag in flags]


def _send(prediction_set_id: UUID) -> None:
    # On the metrics' queue this would hold up the scores and the tests, which matter more.
    send(find_flags.si(str(prediction_set_id)).set(queue=IMPORTS))


@shared_task
def find_flags(prediction_set_id: str) -> None:
    unfinished = FlagIndex.objects.filter(pk=UUID(prediction_set_id), bits=None, failed_at=None)
    with holding("flags", prediction_set_id) as is_mine:
        if not (is_mine and unfinished.exists()):
            return
        if not unfinished.filter(starts__lt=MAX_STARTS).update(starts=F("starts") + 1):
            unfinished.update(failed_at=timezone.now())
            return
        predictions = PredictionSet.objects.select_related("version").get(pk=prediction_set_id)
        bits = np.zeros(predictions.version.sample_count, "<u2")
        for span in spans(len(bits), _SPAN):
            if is_stopping():
                unfinished.update(starts=0)
                return
            bits[span.start : span.stop] = _flag_span(predictions, span)
        unfinished.update(bits=bits.tobytes())


def _flag_span(predictions: PredictionSet, span: range) -> list[Flag]:
    within = {"position__gte": span.start, "position__lt": span.stop}
    samples = Sample.objects.filter(version=predictions.version, **within).order_by("position")
    rows = Prediction.objects.filter(prediction_set=predictions, **within).order_by("position")
    return [
        flag_translation(source, translation, [reference, *others])
        for (source, reference, others), translation in zip(
            samples.values_list("source", "reference", "extra_references"),
            rows.values_list("translation", flat=True),
            strict=True,
        )
    ]


@reconciles(IMPORTS)
def resend_unfinished(queue: str) -> None:
    for key in FlagIndex.objects.filter(bits=None, failed_at=None).values_list("pk", flat=True):
        if lock_key("flags", key) not in held_keys():
            _send(key)
