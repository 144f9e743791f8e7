import pytest

from tests.product.furnished import MARKUP, furnish
from tests.scripted_judge import ScriptedJudge


@pytest.fixture
def judge():
    with ScriptedJudge() as server:
        yield server


@pytest.fixture
def furnished(api, judge):
    return furnish(api, judge, MARKUP)
