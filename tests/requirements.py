"""What some tests need of the machine. CI requires it all; elsewhere such a test is skipped."""

import os

import pytest


def require(condition, reason):
    if condition:
        return
    if os.environ.get("TRANSLATION_EVAL_TEST_REQUIRE") == "1":
        pytest.fail(reason)
    pytest.skip(reason)
