import pytest

from tests.scripted_judge import ScriptedJudge


@pytest.fixture
def remote(ledger):
    """A judge's server, which gives 7 until its script is replaced."""
    with ScriptedJudge() as server:
        yield server
