from django.urls import URLPattern, path

from apps.imports import api as routes
from apps.imports.models import Kind

_FOR_EACH_KIND = {
    "prepare": routes.Prepare,
    "prepare-upload": routes.PrepareUpload,
    "validate": routes.ValidatePath,
    "validate-upload": routes.ValidateUpload,
}

api = [
    *(
        path(f"{kind}-imports/{action}", view.as_view(), {"kind": kind})
        for kind in Kind.values
        for action, view in _FOR_EACH_KIND.items()
    ),
    path("dataset-imports/derive", routes.Derive.as_view()),
    path("dataset-imports/<str:report_id>/commit", routes.CommitDataset.as_view()),
    path("submission-imports/<str:report_id>/commit", routes.CommitSubmission.as_view()),
    path("import-reports/<uuid:id>", routes.ReportDetail.as_view()),
    path("import-reports/<uuid:id>/validate", routes.Validate.as_view()),
    path("import-reports/<uuid:id>/commit-job", routes.QueueCommit.as_view()),
    path("import-commit-jobs", routes.JobList.as_view()),
    path("import-commit-jobs/<uuid:id>", routes.JobDetail.as_view()),
]
pages: list[URLPattern] = []
