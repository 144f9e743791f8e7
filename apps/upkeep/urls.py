from django.urls import URLPattern, path

from apps.upkeep.api import Ready

api = [path("ready", Ready.as_view(), name="ready")]
pages: list[URLPattern] = []
