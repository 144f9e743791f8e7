from django.urls import path

from apps.runs.catalog import api as routes

api = [
    path("model-runs", routes.ModelRuns.as_view()),
    path("model-runs/page", routes.ModelRunPage.as_view()),
    path("model-runs/<uuid:id>", routes.ModelRun.as_view()),
    path("model-runs/<uuid:id>/archive", routes.Archive.as_view()),
    path("model-runs/<uuid:id>/restore", routes.Restore.as_view()),
    path("submissions/<uuid:id>", routes.Submission.as_view()),
]

pages = []
