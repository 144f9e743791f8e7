#!/usr/bin/env python
"""Django's command line, with the private Postgres and Redis running for as long as it does."""

import os
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent
VENV = CHECKOUT / ".venv"


def main() -> None:
    from django.core.management import execute_from_command_line

    from translateeval.local import services
    from translateeval.local.errors import StartError
    from translateeval.local.home import Home, setting
    from translateeval.local.postgres import Postgres

    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "translateeval.settings")
    home = Home.current()
    try:
        with services.running(home):
            if sys.argv[1:2] == ["dbshell"] and not setting("DATABASE_URL"):
                beside_server = Postgres(home).executable().parent
                os.environ["PATH"] = f"{beside_server}{os.pathsep}{os.environ['PATH']}"
            execute_from_command_line(sys.argv)
    except StartError as error:
        sys.exit(error.message)


if __name__ == "__main__":
    if sys.prefix == sys.base_prefix and VENV.exists():
        python = VENV / "bin" / "python"
        os.execv(python, [python, *sys.argv])
    if sys.argv[1:2] == ["test"]:  # The tests are pytest's, and bring their own servers.
        script = CHECKOUT / "scripts" / "test.sh"
        os.execv(script, [script, *sys.argv[2:]])
    main()
