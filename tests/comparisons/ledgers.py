"""Small ledgers whose answers are known."""

import random
from dataclasses import dataclass

from apps.evaluators.services import create_evaluator
from apps.runs.models import EvaluatorJob
from tests.builders import make_run, make_version, result_with, revision_of, score
from translateeval.core.records import SampleRecord

CHARACTERS = "渡船明早六点出发山路已经封闭河水很深村里的人都在等消息天气转冷学校今日停课"
LANGUAGES = ("bo", "km", "lo")


def sentences(count, seed=0):
    generator = random.Random(seed)
    return ["".join(generator.choices(CHARACTERS, k=8 + index % 20)) for index in range(count)]


def damaged(text, share):
    """The text with its last `share` replaced."""
    kept = round(len(text) * (1 - share))
    return text[:kept] + "嗯啊哦呀"[len(text) % 4] * (len(text) - kept)


def parallel_version(languages=LANGUAGES, count=30, **options):
    """The same sentences in each language, as in FLORES."""
    samples = [
        SampleRecord(f"{code}-{n}", code, f"source {code}", text, tags={"domain": "ab"[n % 2]})
        for code in languages
        for n, text in enumerate(sentences(count))
    ]
    return make_version(samples, **options), samples


def translations(samples, **shares):
    """30% of each sentence is wrong, or the share given for its language."""
    return [damaged(sample.reference, shares.get(sample.language, 0.3)) for sample in samples]


@dataclass
class Rivals:
    """The candidate is better in Khmer, worse in Lao, and the same in Tibetan."""

    samples: list
    baseline: EvaluatorJob
    candidate: EvaluatorJob

    @property
    def ids(self):
        return [str(self.baseline.pk), str(self.candidate.pk)]


def make_rivals():
    version, samples = parallel_version(key="flores")
    return Rivals(
        samples,
        score(make_run(version, translations(samples), name="base")),
        score(make_run(version, translations(samples, km=0.1, lo=0.6), name="next")),
    )


def rated(version, values, name="run", evaluator="people", *, run=None, **scale):
    """A result with the given sentence scores, from 0 to 10 unless `scale` says otherwise."""
    if not revision_of(evaluator):
        config = {"low": 0, "high": 10, **scale}
        create_evaluator(name=evaluator, type_key="imported", config=config, default_threshold=8)
    run = run or make_run(version, ["译文"] * len(values), name=name)
    return result_with(run, values, evaluator)


def compared(api, *jobs, **query):
    reply = api.get("/api/results/compare", {"job": [job.pk for job in jobs], "wait": 60, **query})
    assert reply.status_code == 200, reply.content
    assert reply.json()["ready"]
    return reply.json()


def by_group(column, field):
    return {cell["group"]: cell[field] for cell in column["groups"]}
