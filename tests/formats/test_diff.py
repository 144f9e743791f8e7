from tests.formats.reading import import_dataset
from translateeval.core.records import SampleRecord


def test_a_new_version_is_compared_with_its_base_by_id():
    base = [SampleRecord(name, "de", "s", "甲") for name in "abcdefz"]
    text = (
        "id,lang,src,ref,ref2,tag\nf,de,s,甲,,new\ne,de,S,乙,,\nd,de,s,甲,乙,\nc,nl,s,甲,,\n"
        "b,de,s,甲,,\ng,de,s,甲,,\n"
    )
    diff = import_dataset({"a.csv": text}, base=base).checked.diff
    assert [tuple(detail.values()) for detail in diff.pop("details")] == [
        ("a", "removed"),
        ("c", "source_changed"),
        ("d", "reference_changed"),
        ("e", "source_and_reference_changed"),
        ("g", "added"),
        ("z", "removed"),
    ]
    assert diff == {
        "added": 1,
        "removed": 2,
        "source_changed": 2,
        "reference_changed": 2,
        "both_changed": 1,
        "unchanged": 2,
    }


def test_only_the_first_two_hundred_changes_are_listed():
    diff = import_dataset({"a.de": "s\n" * 300, "a.zh": "甲\n" * 300}).checked.diff
    assert (diff["added"], diff["details"][-1]["sample_id"]) == (300, "de-000200")
