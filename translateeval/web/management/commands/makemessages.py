from typing import Any

from django.core.management.commands import makemessages


class Command(makemessages.Command):
    """With this project's options filled in, and `Message` templates collected too."""

    xgettext_options = [*makemessages.Command.xgettext_options, "--keyword=Message"]

    def handle(self, *arguments: Any, **options: Any) -> None:
        options["locale"] = options["locale"] or ["zh_Hans"]
        options["ignore_patterns"] += ["tests", "examples", "var", "dist", "cli", "harness"]
        options.update(no_wrap=True, no_obsolete=True, add_location="file")
        super().handle(*arguments, **options)
