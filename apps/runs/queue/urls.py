from django.urls import URLPattern, path

from apps.runs.queue import api as views

api = [
    path("health", views.Health.as_view()),
    path("tasks/<uuid:id>", views.Task.as_view()),
]

pages: list[URLPattern] = []
