from django.apps import AppConfig

from apps.imports.configuration import keep_time, limits


class ImportsConfig(AppConfig):
    name = "apps.imports"

    def ready(self) -> None:
        # A mistyped setting should stop the start, not somebody's upload.
        limits()
        keep_time()
