from django.urls import path, re_path
from django.views.generic import RedirectView

from apps.methods import api as routes

api = [
    path("import-options", routes.Options.as_view()),
    path("import-options/<uuid:id>", routes.OneOption.as_view()),
]

pages = [
    re_path(
        "^admin/methods/?$",
        RedirectView.as_view(pattern_name="admin:methods_modeloption_changelist"),
    ),
]
