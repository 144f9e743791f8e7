import pytest

from tests.formats.reading import import_dataset, import_predictions, jsonl
from translateeval.core.records import SampleRecord

SAMPLES = [SampleRecord("1", "de", "Fähre", "渡船")]


def test_unknown_columns_are_shown_in_a_preview_and_can_be_mapped():
    files = {"a.csv": "Nr,Deutsch,Chinesisch\n1,Fähre,渡船\n"}
    unmapped = import_dataset(files)
    assert unmapped.codes == ["columns", "columns"]
    assert '"Nr", "Deutsch", "Chinesisch"' in unmapped.errors[0]
    assert unmapped.draft.facts["preview"]["rows"] == [["1", "Fähre", "渡船"]]
    columns = {"sample_id": "nr", "source_text": "Deutsch", "reference": "Chinesisch"}
    assert import_dataset(files, columns=columns, source_language="DE").records == SAMPLES


def test_a_table_without_a_header_is_mapped_by_letters():
    columns = {"sample_id": "A", "source_language": "B", "source_text": "C", "reference": "D"}
    outcome = import_dataset({"a.tsv": "1\tde\tFähre\t渡船\n"}, header_row=0, columns=columns)
    assert outcome.records == SAMPLES


def test_a_language_called_id_is_not_taken_for_a_header():
    outcome = import_dataset({"a.csv": "Nr,Bahasa,Teks,Cina\n1,id,Feri,渡船\n"})
    assert outcome.draft.facts["preview"]["header_row"] == 1


def test_other_columns_become_tags_and_numbered_references_are_kept_in_order():
    text = "id,lang,ref2,src,ref1,domain,note\n1,de,轮渡,Fähre,渡船,travel,\n2,de,,Berg,山,,x\n"
    assert import_dataset({"a.csv": text}).records == [
        SampleRecord("1", "de", "Fähre", "渡船", ("轮渡",), {"domain": "travel"}),
        SampleRecord("2", "de", "Berg", "山", (), {"note": "x"}),
    ]


def test_json_rows_may_list_their_references_and_tags():
    row = {"id": 1, "lang": "de", "src": "Fähre", "tags": {"domain": "travel"}, "difficulty": 2}
    expected = SampleRecord(
        "1", "de", "Fähre", "渡船", ("轮渡",), {"domain": "travel", "difficulty": "2"}
    )
    for references in (
        {"references": ["渡船", "轮渡"]},
        {"ref": "渡船", "extra_references": ["轮渡"]},
    ):
        assert import_dataset({"a.jsonl": jsonl([row | references])}).records == [expected]


def test_an_optional_key_is_read_even_if_it_first_appears_late():
    rows = [{"id": n, "lang": "de", "src": "a", "ref": "甲"} for n in range(300)]
    rows[-1]["extra_references"] = ["乙"]
    samples = import_dataset({"a.jsonl": jsonl(rows)}).records
    assert samples[-1].extra_references == ("乙",)
    predictions = [{"id": n, "hyp": "甲"} for n in range(300)]
    predictions[-1]["predicted_language"] = "DE"
    outcome = import_predictions({"a.jsonl": jsonl(predictions)}, samples)
    assert outcome.records[-1].predicted_language == "de"


def test_rows_without_ids_are_numbered_by_language_with_a_warning():
    outcome = import_dataset({"a.csv": "lang,src,ref\nde,a,甲\nth,b,乙\nde,c,丙\n"})
    assert [s.sample_id for s in outcome.records] == ["de-000001", "th-000001", "de-000002"]
    assert "numbered_ids" in outcome.warnings


def test_a_table_without_a_language_asks_for_one():
    assert import_dataset({"a.csv": "id,src,ref\n1,Fähre,渡船\n"}).codes == ["source_language"]


def test_two_columns_that_could_be_the_translation_are_not_guessed_between():
    files = {"a.jsonl": jsonl([{"id": 1, "translation": "渡船", "prediction": "船"}])}
    assert "Several columns could be translation" in import_predictions(files, SAMPLES).errors[0]
    chosen = import_predictions(files, SAMPLES, columns={"translation": "prediction"})
    assert chosen.records[0].translation == "船"


def test_a_reference_column_is_never_taken_for_the_translation():
    files = {"a.csv": "id,source,target,reference\n1,Fähre,渡船,渡船\n"}
    assert import_predictions(files, SAMPLES).codes == ["columns"]


def test_two_columns_that_could_be_the_reference_are_not_guessed_between():
    files = {"a.csv": "id,lang,原文,中文,译文\n1,de,Fähre,渡船,船\n"}
    assert "Several columns could be reference" in import_dataset(files).errors[0]
    [sample] = import_dataset(files, columns={"reference": ["中文", "译文"]}).records
    assert (sample.reference, sample.extra_references) == ("渡船", ("船",))


@pytest.mark.parametrize(
    ("main", "second"),
    [
        ("reference_zh", "reference_2"),
        ("reference_zh", "reference_zh_2"),
        ("ref_zh", "ref_zh_2"),
        ("reference", "ref2"),
        ("ref2", "ref10"),
        ("target", "target_2"),
        ("tgt", "target_2"),
        ("reference", "gold2"),
    ],
)
def test_a_numbered_reference_follows_the_main_one(main, second):
    outcome = import_dataset({"a.csv": f"id,lang,src,{second},{main}\n1,de,Fähre,轮渡,渡船\n"})
    assert outcome.records == [SampleRecord("1", "de", "Fähre", "渡船", ("轮渡",))]


@pytest.mark.parametrize(
    "names", ["gold,reference", "ref,参考译文", "target,tgt", "gold1,ref1", "references,ref_text"]
)
def test_the_main_reference_is_not_guessed_among_equal_names(names):
    files = {"a.csv": f"id,lang,src,{names}\n1,de,Fähre,轮渡,渡船\n"}
    [error] = import_dataset(files).errors
    assert "Several columns could be reference" in error
    [sample] = import_dataset(files, columns={"reference": names.split(",")[::-1]}).records
    assert (sample.reference, sample.extra_references) == ("渡船", ("轮渡",))


def test_a_surer_name_wins_with_a_warning_unless_the_user_chose():
    dataset = import_dataset({"a.csv": "idx,id,lang,src,target,ref\n0,1,de,Fähre,轮渡,渡船\n"})
    assert dataset.records[0].reference == "渡船"
    assert [str(warning.message) for warning in dataset.findings.warnings] == [
        'reference was read from "ref", not from "target". If that is wrong, choose the column.'
    ]
    files = {"a.csv": "id,response,hyp\n1,译文：船,船\n"}
    assert "columns_passed_over" in import_predictions(files, SAMPLES).warnings
    assert not import_predictions(files, SAMPLES, columns={"translation": "hyp"}).warnings


def test_json_lines_in_a_text_file_are_not_scored_as_text():
    files = {"out.txt": jsonl([{"id": "1", "text": "船"}])}
    assert import_predictions(files, SAMPLES).codes == ["columns"]
    chosen = import_predictions(files, SAMPLES, columns={"translation": "text"})
    assert chosen.records[0].translation == "船"


@pytest.mark.parametrize("again", ["\ufeffid,lang,src,ref", '\ufeff"id",Lang, src,ref,'])
def test_the_header_of_a_joined_file_is_no_sample(again):
    text = f"\ufeffid,lang,src,ref\n1,de,Fähre,渡船\n{again}\n2,de,Berg,山\n"
    assert [sample.sample_id for sample in import_dataset({"a.csv": text}).records] == ["1", "2"]


def test_a_joined_file_with_its_columns_in_another_order_is_refused():
    text = "id,lang,src,ref\n1,de,Fähre,渡船\nid,lang,ref,src\n2,de,山,Berg\n"
    [error] = import_dataset({"a.csv": text}).errors
    assert error.startswith("a.csv, line 3: The header is repeated")
