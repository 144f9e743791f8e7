from django.urls import path

from apps.results.home import Dashboard, home
from apps.results.identification.api import DetectionSummary
from apps.results.identification.views import identification

api = [
    path("dashboard", Dashboard.as_view()),
    path("dataset-jobs/<uuid:id>/language-detection-summary", DetectionSummary.as_view()),
]

pages = [
    path("", home, name="home"),
    path("results/<uuid:id>/identification", identification, name="identification"),
]
