from django.urls import path

from apps.methods import api as routes

api = [
    path("import-options", routes.Options.as_view()),
    path("import-options/<uuid:id>", routes.OneOption.as_view()),
]

pages = []
