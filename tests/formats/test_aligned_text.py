import pytest

from tests.formats.reading import import_dataset
from translateeval.core.records import SampleRecord


def layout(*names, **manifest):
    """Each file holds its own name, so the samples show which file went where."""
    outcome = import_dataset({name: name for name in names}, **manifest)
    assert outcome.errors == []
    return {s.language: (s.source, s.reference, *s.extra_references) for s in outcome.records}


@pytest.mark.parametrize(
    ("language", "source", "reference", "unused"),
    [
        ("khm", "news2019-ref.khm.txt", "news2019-ref.zho-CN.txt", "news2019-ref.zho-TW.txt"),
        ("khm_khmr", "khm_Khmr.devtest", "zho_Hans.devtest", "zho_Hant.devtest"),
        ("khm_khmr", "devtest.khm_Khmr", "devtest.cmn_Hans", "devtest.cmn_Hant"),
        ("khm", "khm.dev", "zho_simpl.dev", "zho_trad.dev"),
        ("km", "flores_km.txt", "flores_zh.txt", "ids.txt"),
        ("en", "test.en-zh.src.en", "test.en-zh.ref.A.zh", "notes.txt"),
        ("de", "de-zh.src", "de-zh.ref", "log.txt"),
    ],
)
def test_the_usual_names_say_which_file_is_which(language, source, reference, unused):
    assert layout(source, reference, unused) == {language: (source, reference)}


def test_a_traditional_target_takes_the_traditional_file():
    found = layout("a.khm", "a.zho-CN", "a.zho-TW", target_language="zh-TW")
    assert found == {"khm": ("a.khm", "a.zho-TW")}


def test_each_pair_keeps_its_own_reference():
    assert layout("de-zh.de", "de-zh.zh", "th-zh.th", "th-zh.zh") == {
        "de": ("de-zh.de", "de-zh.zh"),
        "th": ("th-zh.th", "th-zh.zh"),
    }


def test_references_that_could_belong_to_either_source_are_not_guessed():
    files = dict.fromkeys(["one.de", "one.zh", "two.th", "two.zh"], "x")
    assert import_dataset(files).codes == ["files"]


def test_named_references_keep_their_order():
    found = layout(
        "s.txt", "a.txt", "b.txt", sources={"EN": "s.txt"}, references=["b.txt", "a.txt"]
    )
    assert found == {"en": ("s.txt", "b.txt", "a.txt")}


def test_a_source_without_a_code_takes_the_given_language():
    names = ("source.txt", "ref.A.txt", "ref.B.txt")
    assert import_dataset(dict.fromkeys(names, "x")).codes == ["source_language"]
    assert layout(*names, source_language="en") == {"en": names}


def test_only_lf_and_crlf_end_a_line_and_nothing_inside_one_is_lost():
    source = ' "a\tb"\u2028c\x85d\x0c\u200d\u200f '
    outcome = import_dataset({"a.de": f"\ufeff{source}\r\nx", "a.zh": "}甲\n乙\n"})
    assert outcome.records == [
        SampleRecord("de-000001", "de", source, "}甲"),
        SampleRecord("de-000002", "de", "x", "乙"),
    ]


def test_unequal_line_counts_are_refused_with_both_counts():
    [error] = import_dataset({"a.de": "a\nb\n\n", "a.zh": "甲\n乙\n"}).errors
    assert error.startswith("a.de has 3 lines, but a.zh has 2.")


def test_a_blank_reference_line_is_reported_once_for_all_languages():
    outcome = import_dataset({"a.de": "a\nb", "a.th": "c\nd", "a.zh": "\n乙"})
    assert outcome.errors == ["a.zh, line 1: The line is blank."]


def test_ntrex_imports_as_it_is(real_data):
    outcome = import_dataset(real_data / "ntrex")
    assert (len(outcome.records), len(outcome.checked.languages)) == (79_880, 40)
    assert outcome.warnings["files_left_out"].facts["files"] == ["newstest2019-ref.zho-TW.txt"]
