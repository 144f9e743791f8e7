"""Writing a backup: a ZIP file with a description and pg_dump's archive of one moment."""

import os
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import IO

import msgspec

from translateeval.local import schema
from translateeval.local.cipher import cipher_key, decrypt
from translateeval.local.database import Database
from translateeval.local.errors import StartError

FORMAT = 1
DESCRIPTION, DUMP = "backup.json", "database.dump"
# A session would sign in whoever reads the file, and heartbeats describe this machine.
WITHOUT_ROWS = ("django_session", "runs_worker")


class Contents(msgspec.Struct, frozen=True):
    dataset_versions: int
    runs: int
    results: int
    unfinished_results: int
    unfinished_imports: int


class Description(msgspec.Struct, frozen=True):
    format: int
    created_at: datetime
    program_version: str
    postgres_major: int
    migrations: set[str]
    contents: Contents
    api_keys: dict[str, str]
    """Encrypted, by id, as they are in the dump."""
    cipher_key: str | None
    """What decrypts them, unless it was left out."""

    def readable_keys(self, *other_cipher_keys: bytes) -> dict[str, bytes]:
        keys = [*other_cipher_keys, *([self.cipher_key.encode()] if self.cipher_key else [])]
        found = {id: decrypt(encrypted, *keys) for id, encrypted in self.api_keys.items()}
        return {id: key for id, key in found.items() if key is not None}


def write_backup(database: Database, path: Path, *, with_keys: bool) -> Description:
    """Replaces `path` with a whole backup that only its owner can read, or leaves it as it was."""
    if not schema.applied(database):
        raise StartError("The database is empty, so there is nothing to back up.")
    pg_dump = database.program("pg_dump")
    try:
        with _replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
            # The description and the dump see the same moment, and hold up no job.
            with database.connection.transaction():
                database.connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
                database.connection.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
                snapshot = database.value("SELECT pg_export_snapshot()")
                description = _describe(database, with_keys)
                with archive.open(DUMP, "w", force_zip64=True) as member:
                    _dump(database, pg_dump, snapshot, member)
            archive.writestr(DESCRIPTION, msgspec.json.encode(description, order="deterministic"))
    except OSError as error:
        raise StartError(f"{path} could not be written: {error.strerror}.") from error
    return description


def _describe(database: Database, with_keys: bool) -> Description:
    api_keys = database.api_keys()
    key = cipher_key(database.home.secret_key()).decode() if with_keys and api_keys else None
    return Description(
        format=FORMAT,
        created_at=datetime.now(UTC).replace(microsecond=0),
        program_version=version("translateeval"),
        postgres_major=database.major,
        migrations=schema.applied(database),
        contents=Contents(
            dataset_versions=database.count("datasets_datasetversion"),
            runs=database.count("runs_run"),
            results=database.count("runs_evaluatorjob"),
            unfinished_results=database.count("runs_evaluatorjob", "finished_at IS NULL"),
            unfinished_imports=database.count("imports_commitjob", "finished_at IS NULL"),
        ),
        api_keys=api_keys,
        cipher_key=key,
    )


def _dump(database: Database, pg_dump: Path, snapshot: str, target: IO[bytes]) -> None:
    login, env = database.login()
    command = [str(pg_dump), *login, "--format=custom", "--compress=1", f"--snapshot={snapshot}"]
    command += [f"--exclude-table-data={table}" for table in WITHOUT_ROWS]
    with (
        tempfile.TemporaryFile("w+", errors="replace") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, env=env) as process,
    ):
        assert process.stdout
        shutil.copyfileobj(process.stdout, target)
        if process.wait():
            errors.seek(0)
            raise StartError(f"pg_dump failed, and no backup was written. {errors.read().strip()}")


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".backup-", suffix=".partial")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)
