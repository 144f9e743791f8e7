"""One real server runs for the whole session. The tests share its database, emptied for each."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from django.conf import settings
from django.db import connection, transaction
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings
from playwright.sync_api import expect, sync_playwright
from rest_framework.test import APIClient

from apps.accounts.models import User
from apps.accounts.tokens import OWNER
from tests.requirements import require
from tests.waiting import wait_until
from translateeval.local.server import find
from translateeval.web.locks import held_keys

hypothesis_settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
hypothesis_settings.load_profile("seeded")
expect.set_options(timeout=20_000)

LONGEST = {"local", "metrics", "product", "queue", "upkeep"}
KEPT_TABLES = {"django_migrations", "django_content_type", "auth_permission", "runs_worker"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A process takes a whole file, or all of upkeep, whose files share two installations.

    The long ones go first, so that no process is left alone with one at the end.
    """
    items.sort(key=lambda item: item.path.parent.name not in LONGEST)
    for item in items:
        area = item.path.parent.name
        item.add_marker(pytest.mark.xdist_group(area if area == "upkeep" else item.module.__name__))


def pytest_unconfigure():
    shutil.rmtree(settings.HOME.path, ignore_errors=True)


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("TRANSLATION_EVAL_TEST_DATA", "")
    require(os.path.isdir(folder), "TRANSLATION_EVAL_TEST_DATA names no folder of real data")  # noqa: PTH112
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def server(django_db_blocker):
    """`translateeval serve`, with `.url` and `.token`."""
    command = [sys.executable, "-m", "translateeval", "serve", "--port", "0", "--no-browser"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    try:
        wait_until(lambda: find(settings.HOME) or process.poll() is not None, "the server", 200)
        assert process.poll() is None, "The server did not start"
        with django_db_blocker.unblock():
            yield find(settings.HOME)
            connection.close()
    finally:
        process.terminate()
        process.wait()


@pytest.fixture(scope="session")
def first_rows(server):
    """Copies aside the rows of a new installation, and gives the statements that restore them."""
    tables = sorted(set(connection.introspection.table_names()) - KEPT_TABLES)
    with connection.cursor() as cursor:
        cursor.execute("CREATE SCHEMA first_rows")
        for table in tables:
            cursor.execute(f"CREATE TABLE first_rows.{table} AS TABLE {table}")
    return "".join(f"DELETE FROM {t}; INSERT INTO {t} TABLE first_rows.{t};" for t in tables)


@pytest.fixture
def ledger(server, first_rows):
    """A new installation's database, with real workers on it. Writes are committed."""
    yield server
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE runs_evaluatorjob SET status = 'cancelling' "
            "WHERE status IN ('queued', 'running')"
        )
    wait_until(lambda: not held_keys(), "the workers to stop")
    with transaction.atomic(), connection.cursor() as cursor:
        # As a replica, Postgres fires neither foreign keys nor the triggers against change.
        cursor.execute(f"SET LOCAL session_replication_role = replica; {first_rows}")


@pytest.fixture
def owner(ledger):
    return User.objects.get(username=OWNER)


@pytest.fixture
def api(ledger):
    """The API in this process, as the owner. Bodies are sent as JSON."""
    client = APIClient(headers={"Authorization": f"Bearer {ledger.token}"})
    client.default_format = "json"
    return client


@pytest.fixture
def site(client, owner):
    """The pages in this process, signed in as the owner."""
    client.force_login(owner)
    return client


@pytest.fixture
def cli(ledger):
    """Runs `translateeval ARGUMENTS...` against the session's server."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "translateeval", *map(str, arguments)]
        return subprocess.run(command, capture_output=True, text=True, **options)

    return run


@pytest.fixture(scope="module")
def browser():
    """Closed after each module: while it is open, `asyncio.run` cannot be used in this thread."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "Browser tests need Chromium on the PATH")
    with pytest.MonkeyPatch.context() as environment, sync_playwright() as playwright:
        # Django would take Playwright's event loop for async code.
        environment.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, ledger):
    """A signed-in tab. A script error or a breach of the content policy fails the test."""
    context = browser.new_context(base_url=ledger.url, viewport={"width": 1280, "height": 900})
    context.request.get(f"/sign-in?token={ledger.token}", max_redirects=0)
    tab = context.new_page()
    errors = []
    tab.on("pageerror", lambda error: errors.append(str(error)))
    tab.on("console", lambda m: "Content Security Policy" in m.text and errors.append(m.text))
    yield tab
    context.close()
    assert not errors
