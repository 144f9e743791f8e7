from importlib import import_module

from django.apps import AppConfig


class WebConfig(AppConfig):
    name = "translateeval.web"

    def ready(self) -> None:
        # Shared tasks are sent through the current Celery application, which this creates.
        import_module("translateeval.celery")
