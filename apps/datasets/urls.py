from django.urls import path

from apps.datasets import api as routes

api = [
    path("datasets", routes.Datasets.as_view()),
    path("datasets/<uuid:id>/versions", routes.Versions.as_view()),
    path("dataset-versions/<uuid:id>", routes.Version.as_view()),
    path("dataset-versions/<uuid:id>/samples", routes.Samples.as_view()),
]

pages = []
