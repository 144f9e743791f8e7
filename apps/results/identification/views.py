"""The page for a run's language identification on one dataset version."""

from uuid import UUID

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from rest_framework import serializers

from apps.results.identification.picture import confused_languages, picture_of
from apps.results.identification.selectors import identification_of
from apps.runs.models import EvaluatorJob
from translateeval.web.paging import direction_field
from translateeval.web.queries import read_query

SORTS = ["recall_overall", "recall", "precision", "coverage", "sample_count", "source_language"]
MISTAKES_SHOWN = 12
FEW_LABELS = 12


class IdentificationQuery(serializers.Serializer):
    languages = serializers.ChoiceField(["confused", "all"], default="")
    sort = serializers.ChoiceField(SORTS, default="recall_overall")
    direction = direction_field("asc")


def identification(request: HttpRequest, id: UUID) -> HttpResponse:
    job = get_object_or_404(EvaluatorJob.objects.in_context(), pk=id)
    if not job.run.detects_language:
        raise Http404
    query = read_query(request, IdentificationQuery)
    figures = identification_of(job.dataset_job.prediction_set)

    languages = query["languages"] or ("all" if len(figures.labels) <= FEW_LABELS else "confused")
    is_grouped = languages == "confused" and bool(figures.mistakes)
    codes = confused_languages(figures) if is_grouped else figures.labels
    rows = [row for row in figures.by_language if row.sample_count]
    known = [row for row in rows if getattr(row, query["sort"]) is not None]
    known.sort(key=lambda row: getattr(row, query["sort"]), reverse=query["direction"] == "desc")
    context = {
        "job": job,
        "query": query,
        "figures": figures,
        "is_grouped": is_grouped,
        "picture": picture_of(figures, codes),
        "left_out": len(figures.labels) - len(codes),
        "mistakes": figures.mistakes[:MISTAKES_SHOWN],
        "rows": known + [row for row in rows if getattr(row, query["sort"]) is None],
    }
    return render(request, "identification/page.html", context)
