import os

import pytest


@pytest.fixture
def no_settings(monkeypatch):
    """Hides the test session's own servers, and keeps only where the programs come from."""
    for name in list(os.environ):
        if name.startswith("TRANSLATION_EVAL_") and not name.endswith(("CACHE_DIR", "CHANNEL")):
            monkeypatch.delenv(name)
