from django.urls import path

from apps.runs.judging import api as routes
from apps.runs.judging import pages as views

api = [
    path("submissions/<uuid:id>/estimate", routes.Estimate.as_view()),
    path("evaluator-jobs/<uuid:id>/usage", routes.JobUsage.as_view()),
    path("evaluator-jobs/<uuid:id>/budget", routes.JobBudget.as_view()),
    path("evaluator-profiles/<uuid:id>/try", routes.Trial.as_view()),
]

pages = [
    path("runs/<uuid:id>/estimate", views.run_forecast, name="run-estimate"),
    path("results/<uuid:id>/budget", views.budget, name="budget"),
    path("settings/prompts/try", views.trial, name="try-prompt"),
]
