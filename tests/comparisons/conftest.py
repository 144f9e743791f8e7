import pytest

from tests.comparisons.ledgers import make_rivals


@pytest.fixture
def rivals(ledger):
    return make_rivals()
