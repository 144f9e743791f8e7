import itertools
import random
import uuid

import pytest

from tests.builders import make_version
from translateeval.core.records import SampleRecord


@pytest.fixture
def samples(api):
    version = make_version(
        [
            SampleRecord("b", "th", "ถนน", "山路", ("小路",), {"domain": "travel"}),
            SampleRecord("B ", "de", "Fähre 100%", "渡船"),
            SampleRecord("a", "deu", "Straße", "马路"),
        ]
    )

    def get(**query):
        return api.get(f"/api/dataset-versions/{version.pk}/samples", query)

    return get


def ids(reply):
    return [row["sample_id"] for row in reply.json()["items"]]


def test_samples_come_in_file_order(samples):
    page = samples().json()

    assert (page["total"], page["page"], page["page_size"]) == (3, 1, 50)
    assert ids(samples()) == ["b", "B ", "a"]
    assert page["items"][0] == {
        "sample_id": "b",
        "source_language": "th",
        "source_text": "ถนน",
        "reference_zh": "山路",
        "extra_references": ["小路"],
        "tags": {"domain": "travel"},
    }


def test_language_and_id_match_exactly(samples):
    assert ids(samples(language="de")) == ["B "]
    assert ids(samples(language="d")) == []
    assert ids(samples(sample_id="B ")) == ["B "]
    assert ids(samples(sample_id="B")) == []
    assert ids(samples(sample_id="b", language="de")) == []


def test_text_search_reads_the_source_and_every_reference_literally(samples):
    assert ids(samples(q="FÄHRE")) == ["B "]
    assert ids(samples(q="小路")) == ["b"]
    assert ids(samples(q="%")) == ["B "]
    assert ids(samples(q="{")) == []


def test_an_unknown_version_has_an_empty_page(api):
    reply = api.get(f"/api/dataset-versions/{uuid.uuid4()}/samples?page_size=7")

    assert reply.json() == {"items": [], "total": 0, "page": 1, "page_size": 7}


def test_a_bad_query_is_refused(samples):
    for query in [{"page": 0}, {"page_size": 201}, {"sort": "tags"}, {"sample_id": "\0"}]:
        reply = samples(**query)
        assert reply.status_code == 422
        assert reply.json()["detail"][0]["loc"] == ["query", *query]


def test_every_order_is_applied_before_paging_with_ties_in_file_order(api):
    pick = random.Random(4).choice
    records = [
        SampleRecord(f"{pick('abc')}{n}", pick(["de", "th", "vi"]), pick("xyz"), pick("一二三"))
        for n in range(61)
    ]
    version = make_version(records)
    keys = {
        "id": records.index,
        "sample_id": lambda record: record.sample_id,
        "source_language": lambda record: record.language,
        "source_text": lambda record: record.source,
        "reference_zh": lambda record: record.reference,
    }

    for sort, direction, language in itertools.product(keys, ["asc", "desc"], ["", "th"]):
        query = {"sort": sort, "direction": direction, "language": language}
        reply = api.get(
            f"/api/dataset-versions/{version.pk}/samples", {**query, "page": 2, "page_size": 9}
        )

        kept = [record for record in records if language in ("", record.language)]
        kept.sort(key=keys[sort], reverse=direction == "desc")
        assert ids(reply) == [record.sample_id for record in kept[9:18]], query
        assert reply.json()["total"] == len(kept)
