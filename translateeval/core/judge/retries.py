"""The one retry policy: whether a failed call is made again, and after how long."""

import math
import random
from collections import Counter
from dataclasses import dataclass, field, replace

from translateeval.core.judge.failures import Action, Cause, Failure
from translateeval.core.messages import Message

# "insufficient_quota" is a one-minute throttle at DashScope, and spent credit at OpenAI.
QUOTA_PATIENCE_SECONDS = 75
LONGEST_WAIT_SECONDS = 3600
FAILURES_THAT_STOP_A_JOB = 32


def backoff(attempt: int) -> float:
    """Seconds to wait after the failed `attempt`, counted from 1."""
    return float(min(8, 2 ** min(attempt - 1, 3) + random.random()))


def wait_or_give_up(
    failure: Failure, *, attempt: int, max_retries: int, seconds_without_quota: float
) -> float | Failure:
    """Return the seconds to wait before the next try, or the failure that is final."""
    if failure.action is not Action.RETRY:
        return failure
    if failure.retry_after > LONGEST_WAIT_SECONDS:
        message = Message(
            "The server asks for a pause of %(minutes)s minutes. %(problem)s",
            minutes=math.ceil(failure.retry_after / 60),
            problem=failure.message,
        )
        return Failure(failure.cause, Action.STOP, message)
    if failure.cause is Cause.QUOTA:
        if seconds_without_quota > QUOTA_PATIENCE_SECONDS:
            return replace(failure, action=Action.STOP)
    elif attempt > max_retries:
        return replace(failure, action=Action.FAIL)
    return max(failure.retry_after, backoff(attempt))


@dataclass
class HopelessStart:
    """Notices that a few dozen samples fail for one cause before any is scored."""

    counts: Counter[Cause] = field(default_factory=Counter)
    ruled_out: bool = False

    def note(self, failure: Failure | None) -> Failure | None:
        """Note how a sample ended (None: scored). Return the failure that stops the job, if any."""
        if failure is None:
            self.ruled_out = True
        if failure is None or self.ruled_out:
            return None
        self.counts[failure.cause] += 1
        if self.counts[failure.cause] < FAILURES_THAT_STOP_A_JOB:
            return None
        message = Message(
            "Stopped, because the first %(count)s samples all failed. %(problem)s",
            count=self.counts.total(),
            problem=failure.message,
        )
        return Failure(failure.cause, Action.STOP, message)
