import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import dj_database_url
import pytest

from translateeval.local.home import Home

pytestmark = pytest.mark.usefixtures("no_settings")


def test_a_checkout_keeps_its_data_in_var():
    assert Home.current().path == (Path(__file__).parents[2] / "var").resolve()


def test_a_relative_data_folder_is_made_absolute(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TRANSLATION_EVAL_HOME", "data")
    assert Home.current().import_dir == tmp_path / "data" / "imports"


def test_reading_the_addresses_creates_nothing(tmp_path):
    home = Home(tmp_path / "data")
    assert home.database_url and home.redis_url and home.broker_url
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("path", ["/Data/Eval", "/数据", "/a b", "/a,b", "/a%20b", "/" + "x" * 90])
def test_any_data_folder_gets_a_socket_folder_that_postgres_accepts(path):
    home = Home(Path(path))
    host = dj_database_url.parse(home.database_url)["HOST"]
    assert host == str(home.postgres_socket_dir)
    assert len(host.encode()) <= 93 and "," not in host
    assert home.socket_dir != Home(Path(path + "2")).socket_dir


@pytest.mark.parametrize(
    ("given", "for_celery"),
    [
        ("redis://:secret@cache:6380/2", "redis://:secret@cache:6380/2"),
        ("unix:///run/redis.sock?db=3", "redis+socket:///run/redis.sock?virtual_host=3"),
    ],
)
def test_one_redis_url_serves_celery_too(monkeypatch, given, for_celery):
    monkeypatch.setenv("TRANSLATION_EVAL_REDIS_URL", given)
    home = Home(Path("/data"))
    assert (home.redis_url, home.broker_url) == (given, for_celery)


def test_racing_starts_agree_on_one_private_secret(tmp_path):
    home = Home(tmp_path / "data")
    with ThreadPoolExecutor(16) as pool:
        (key,) = set(pool.map(lambda _: home.secret_key(), range(16)))
    assert len(key) == 64 and key != home.owner_token()
    assert stat.S_IMODE((home.path / "secret-key").stat().st_mode) == 0o600
    assert stat.S_IMODE(home.path.stat().st_mode) == 0o700
