from contextlib import ExitStack

import pytest
from django.db import transaction

from tests.builders import jobs_of, start
from tests.judging.conftest import remote  # noqa: F401
from translateeval.web.locks import holding


class Pause(ExitStack):
    """Keeps workers off new evaluations, by holding their jobs' locks until `close()`."""

    @transaction.atomic
    def start(self, run, *evaluators):
        evaluation = start(run, *evaluators)
        for job in jobs_of(evaluation):
            self.enter_context(holding(job.pk))
        return evaluation


@pytest.fixture
def pause(ledger):
    with Pause() as paused:
        yield paused
