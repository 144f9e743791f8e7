"""Starting the whole product: the port, the private servers, the database, web and workers."""

import errno
import http.client
import ipaddress
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

from translateeval.local import parts, processes, records, services
from translateeval.local.errors import StartError
from translateeval.local.home import Home, open_private
from translateeval.local.server import Server, find
from translateeval.local.supervisor import Supervisor

WEB_START_SECONDS = 180
REFUSED = 3  # The exit status with which `prepare` says that its message is meant for the user.


@contextmanager
def serving(home: Home, name: str, *, host: str, port: int, no_auth: bool) -> Iterator[Server]:
    """Run everything for the length of the block, which begins once the web server answers."""
    services.create_home(home)
    env = parts.environment(home, HOST=host, NO_AUTH="1" if no_auth else "")
    with records.claim(home, name) as claimed:
        if not claimed:
            raise _already_running(home)
        with listen(host, port, loopback_only=no_auth) as listener, services.running(home):
            _prepare_database(home, env)
            everything = [parts.web(listener), *map(parts.worker, parts.CONCURRENCY)]
            with Supervisor(home, name, everything, env=env, logs=True) as supervisor:
                url = _url(host, listener)
                _wait_for_web(supervisor, url)
                supervisor.publish(url)
                yield Server(url, home.owner_token())


def _already_running(home: Home) -> StartError:
    other = find(home)
    where = f"Sign in at {other.sign_in_url}" if other else "It is starting or stopping."
    return StartError(
        f"TranslateEval is already running on the data folder {home.path}. {where}\n"
        "For a second, separate installation, set TRANSLATION_EVAL_HOME to another folder."
    )


def listen(host: str, port: int, *, loopback_only: bool) -> socket.socket:
    """We hold the port ourselves, so that it stays ours while the web server is restarted."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
        if loopback_only and not ipaddress.ip_address(address[0]).is_loopback:
            raise StartError(
                f"--no-auth would open everything to whoever can reach {host}. "
                "Use it with --host 127.0.0.1, or leave it out."
            )
        return socket.create_server(address, family=family, backlog=2048)
    except UnicodeError as error:
        raise StartError(f"{host!r} is no host name. Choose another with --host.") from error
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            problem = f"Port {port} is taken by another program."
        elif error.errno == errno.EACCES:
            problem = f"Only root may use port {port}."
        else:
            raise StartError(
                f"{host} is not an address of this machine. Use --host 127.0.0.1 for this "
                "machine alone, or --host 0.0.0.0 for the network."
            ) from error
        raise StartError(
            f"{problem} Choose another with --port, or let --port 0 pick a free one."
        ) from error


def _url(host: str, listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _prepare_database(home: Home, env: dict[str, str]) -> None:
    log = home.log_dir / "prepare.log"
    with open_private(log, "w") as errors:
        command = [*parts.PYTHON_MODULE, "django", "prepare"]
        done = subprocess.run(command, env=env, cwd=home.run_dir, stdout=sys.stderr, stderr=errors)
    if done.returncode == REFUSED:
        raise StartError(log.read_text().rpartition("CommandError: ")[2].strip())
    if done.returncode:
        raise StartError(
            "The database could not be prepared. If you set TRANSLATION_EVAL_DATABASE_URL, check "
            f"that it names a Postgres that runs. {processes.end_of_log(log)}"
        )


def _wait_for_web(supervisor: Supervisor, url: str) -> None:
    def settled() -> bool:
        return "web" in supervisor.deaths or answers(url)

    if not processes.wait_until(settled, seconds=WEB_START_SECONDS) or "web" in supervisor.deaths:
        log = processes.end_of_log(supervisor.log("web"))
        raise StartError(f"The web server did not start. {log}")


def answers(url: str) -> bool:
    # Not urllib or httpx: they would send this through the user's proxy.
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=5)) as connection:
        try:
            connection.request("GET", "/api/health")
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False
