"""Filling an empty installation from a backup, in one transaction."""

import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

import msgspec
from cryptography.fernet import Fernet
from psycopg import sql

from translateeval.local import processes, schema
from translateeval.local.backups import DESCRIPTION, DUMP, FORMAT, Description
from translateeval.local.cipher import cipher_key
from translateeval.local.database import Database
from translateeval.local.errors import StartError

# What people add to an installation: a table, and which of its rows a first start does not make.
SIGNS_OF_USE = {
    "datasets": ("datasets_dataset", "true"),
    "accounts": ("accounts_user", "username <> 'owner'"),
    "evaluators": ("evaluators_revision", "created_by_id IS NOT NULL"),
    "prompts": ("evaluators_promptversion", "created_by_id IS NOT NULL"),
    "edited option lists": ("django_admin_log", "true"),
}
_OTHER_CLIENTS = """
    SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()
    AND usename = current_user AND backend_type = 'client backend' AND pid <> pg_backend_pid()
"""


class _Format(msgspec.Struct):
    format: int


@contextmanager
def open_backup(file: IO[bytes]) -> Iterator[tuple[zipfile.ZipFile, Description]]:
    """Raises `StartError` unless this version can read it, also for damage found in the block."""
    try:
        with zipfile.ZipFile(file) as archive:
            if not {DESCRIPTION, DUMP} <= set(archive.namelist()):
                raise StartError("This ZIP file is not a backup made by `translateeval backup`.")
            text = archive.read(DESCRIPTION)
            if msgspec.json.decode(text, type=_Format).format > FORMAT:
                raise StartError("The backup's format is a newer version's. Upgrade TranslateEval.")
            description = msgspec.json.decode(text, type=Description)
            schema.refuse_newer(description.migrations, "The backup")
            yield archive, description
    except (zipfile.BadZipFile, msgspec.DecodeError) as error:
        raise StartError(
            f"The file is damaged, incomplete or not a backup ({error}). Nothing was restored."
        ) from error


def restore_backup(database: Database, archive: zipfile.ZipFile, description: Description) -> int:
    """Restores all or nothing, and returns the number of API keys that work here."""
    if description.postgres_major > database.major:
        raise StartError(
            f"The backup comes from Postgres {description.postgres_major}, and cannot be restored "
            f"into the older Postgres {database.major}."
        )
    _require_unused(database)
    here = cipher_key(database.home.secret_key())
    keys = description.readable_keys(here)
    home_schema = database.value("SELECT current_schema()")
    before = [
        sql.SQL("DROP TABLE {} CASCADE").format(sql.Identifier(table))
        for table in database.tables()
    ]
    after = [
        sql.SQL("UPDATE {} SET encrypted = {} WHERE id = {}").format(
            sql.Identifier(home_schema, "evaluators_apikey"), Fernet(here).encrypt(key).decode(), id
        )
        for id, key in keys.items()
    ]
    with archive.open(DUMP) as dump:
        _load(database, dump, before, after)
    return len(keys)


def _require_unused(database: Database) -> None:
    advice = "A backup is restored only into an empty installation, such as a new data folder."
    if used := [what for what, rows in SIGNS_OF_USE.items() if database.count(*rows)]:
        raise StartError(f"This installation already has {', '.join(used)}. {advice}")
    migrations = schema.applied(database)
    ours = tuple({"django_", *(f"{name.partition('.')[0]}_" for name in migrations)})
    if foreign := [name for name in database.tables() if not name.startswith(ours)]:
        raise StartError(f"The database has another program's table, {min(foreign)}. {advice}")
    schema.refuse_newer(migrations)
    # A connection that was closed just now stays listed for a moment.
    if not processes.wait_until(lambda: not database.value(_OTHER_CLIENTS), seconds=2):
        raise StartError("A server or a worker is using the database. Stop it, then restore.")


def _load(
    database: Database, dump: IO[bytes], before: list[sql.Composed], after: list[sql.Composed]
) -> None:
    """pg_restore turns the dump into SQL for psql. Without our COMMIT, none of it counts."""
    login, env = database.login()
    psql = [str(database.program("psql")), *login, "--no-psqlrc", "--set=ON_ERROR_STOP=1"]
    pg_restore = [str(database.program("pg_restore")), "--file=-", "--clean", "--if-exists"]
    pg_restore += ["--no-owner", "--no-privileges", "--no-tablespaces", "--no-comments"]

    def script(*statements: sql.SQL | sql.Composed) -> bytes:
        return b"".join(each.as_bytes(database.connection) + b";\n" for each in statements)

    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        piped = {"stdin": subprocess.PIPE, "stderr": errors, "env": env}
        with (
            suppress(BrokenPipeError),  # A program has failed, and has said why.
            subprocess.Popen(psql, stdout=subprocess.DEVNULL, **piped) as loader,  # type: ignore[call-overload]
        ):
            quiet = sql.SQL("SET client_min_messages = error")
            loader.stdin.write(script(sql.SQL("BEGIN"), quiet, *before))
            loader.stdin.flush()
            with subprocess.Popen(pg_restore, stdout=loader.stdin, **piped) as reader:  # type: ignore[call-overload]
                shutil.copyfileobj(dump, reader.stdin)  # Checks the CRC at the end.
            if reader.returncode == 0:
                # Without statistics, Postgres would plan as if every table were empty.
                loader.stdin.write(script(*after, sql.SQL("ANALYZE"), sql.SQL("COMMIT")))
                loader.stdin.close()
                if loader.wait() == 0:
                    return
        errors.seek(0)
        raise StartError(f"The backup could not be loaded. Nothing was restored.\n{errors.read()}")
