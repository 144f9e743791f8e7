"""Runs the commands of docker-compose.yml as plain processes, on free ports of loopback."""

import json
import os
import pwd
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import psycopg

from tests.installation import Installation
from tests.requirements import require
from tests.waiting import wait_until
from translateeval.local import programs
from translateeval.local.home import Home
from translateeval.local.server import find

ROOT = Path(__file__).parents[2]
SECRETS = ("POSTGRES_PASSWORD", "REDIS_PASSWORD", "TRANSLATION_EVAL_SECRET_KEY")


def read_file(folder, names=SECRETS):
    """`docker compose config` on a copy of the file, with new secrets in its .env."""
    program = shutil.which("docker-compose")
    require(program, "The Compose tests need docker-compose on the PATH, but no Docker engine")
    shutil.copy(ROOT / "docker-compose.yml", folder)
    (folder / ".env").write_text("".join(f"{name}={secrets.token_hex(32)}\n" for name in names))
    env = {"PATH": os.environ["PATH"], "HOME": str(folder)}
    command = [program, "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


class Service(Installation):
    def connect(self):
        return psycopg.connect(self.env["TRANSLATION_EVAL_DATABASE_URL"], autocommit=True)


class Composed(ExitStack):
    """`start` runs `postgres`, `redis` and `web`. Each service has a folder of its own."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.services = json.loads(read_file(folder).stdout)["services"]
        self.ports = {"postgres": _free_port(), "redis": _free_port()}

    def start(self):
        self._start_postgres()
        self._start_redis()
        self.web = self._start_program("web", "web")
        self.web.server = find(self.web.home)

    def add_worker(self, name, *options):
        return self._start_program("worker", name, *options)

    def is_healthy(self, installation):
        kind, python, *arguments = self.services["worker"]["healthcheck"]["test"]
        assert (kind, python) == ("CMD", "python")
        done = subprocess.run([sys.executable, *arguments], env=installation.env)
        return done.returncode == 0

    def installation(self, service, name):
        settings = {}
        for variable, value in self.services[service]["environment"].items():
            for host, port in (("postgres", 5432), ("redis", 6379)):
                value = value.replace(f"@{host}:{port}", f"@127.0.0.1:{self.ports[host]}")
            if variable.startswith("TRANSLATION_EVAL_"):
                settings[variable.removeprefix("TRANSLATION_EVAL_")] = value
        del settings["HOME"]
        return self.enter_context(Service(self.folder / name, **settings))

    def _start_program(self, service, name, *options):
        installation = self.installation(service, name)
        program, *arguments = self.services[service]["command"]
        assert program == "translateeval"
        arguments = [{"0.0.0.0": "127.0.0.1", "8000": "0"}.get(word, word) for word in arguments]
        installation.log = self.folder / f"{name}.log"
        with installation.log.open("w") as log:
            installation.process = installation.launch(*arguments, *options, stderr=log)
        if service == "web":
            wait_until(lambda: find(installation.home) or installation.process.poll(), "web", 200)
            assert installation.process.poll() is None, installation.log.read_text()
        return installation

    def _start_postgres(self):
        """What the image's entry point does with its variables, and then the file's command."""
        service = self.services["postgres"]
        variables, major = service["environment"], int(service["image"].split(":")[1])
        folder = self._programs(programs.POSTGRES, major)
        data = Path(self.enter_context(tempfile.TemporaryDirectory()))
        (data / "password").write_text(variables["POSTGRES_PASSWORD"])
        options = {"cwd": data, "env": {"PATH": str(folder), "PGPORT": self.ports["postgres"]}}
        options["env"] |= {"PGDATA": str(data / "data"), "PGUSER": variables["POSTGRES_USER"]}
        if os.geteuid() == 0:
            options["user"] = pwd.getpwnam("nobody").pw_uid
            for path in (data, data / "password"):
                os.chown(path, options["user"], -1)
        initdb = ["initdb", "--no-sync", "--auth=scram-sha-256", "--pwfile=password"]
        initdb += [
            "-U",
            variables["POSTGRES_USER"],
            *shlex.split(variables["POSTGRES_INITDB_ARGS"]),
        ]
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **options)
        self._run(service, ["-h", "127.0.0.1", "-k", ""], [], signal.SIGINT, options)
        options["env"] |= {"PGHOST": "127.0.0.1", "PGPASSWORD": variables["POSTGRES_PASSWORD"]}
        for name in (variables["POSTGRES_USER"], "second"):
            subprocess.run(["createdb", name], check=True, **options)

    def _start_redis(self):
        service = self.services["redis"]
        folder = self._programs(programs.REDIS, int(service["image"].split(":")[1]))
        options = {"cwd": self.folder, "env": {"PATH": str(folder), **service["environment"]}}
        port = self.ports["redis"]
        listen = ["--bind", "127.0.0.1", "--port", port]
        self._run(service, listen, ["-p", port], signal.SIGTERM, options)

    def _programs(self, program, major):
        home = Home(self.folder / "programs")
        home.create()
        return programs.locate(program, home, major=major).parent

    def _run(self, service, listen, reach, stop_signal, options):
        """Returns once the file's own health check passes."""
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options}
        process = self.enter_context(subprocess.Popen([*service["command"], *listen], **options))
        self.callback(process.send_signal, stop_signal)
        _, program, *arguments = service["healthcheck"]["test"]
        check = [program, *reach, *arguments]
        wait_until(lambda: subprocess.run(check, **options).returncode == 0, program)
