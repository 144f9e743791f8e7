from django.urls import path

from apps.results.home import Dashboard
from apps.results.identification.api import DetectionSummary

api = [
    path("dashboard", Dashboard.as_view()),
    path("dataset-jobs/<uuid:id>/language-detection-summary", DetectionSummary.as_view()),
]

pages = []
