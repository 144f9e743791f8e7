from django.urls import URLPattern, path

from apps.exports.api import RunExport, SentenceExport, SummaryExport, VersionExport

api = [
    path("evaluator-jobs/<uuid:id>/summary/export", SummaryExport.as_view(), name="export-summary"),
    path(
        "evaluator-jobs/<uuid:id>/items/export", SentenceExport.as_view(), name="export-sentences"
    ),
    path("dataset-versions/<uuid:id>/export", VersionExport.as_view(), name="export-version"),
    path("model-runs/<uuid:id>/export", RunExport.as_view(), name="export-run"),
]
pages: list[URLPattern] = []
