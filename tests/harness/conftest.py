import pytest

from tests.harness.bench import Bench
from tests.requirements import require
from translateeval.harness.sandbox import unavailable_reason


@pytest.fixture
def bench(tmp_path, capsys):
    return Bench(tmp_path, capsys)


@pytest.fixture(scope="session")
def bubblewrap():
    reason = unavailable_reason()
    require(reason is None, f"No sandbox: {reason}")
