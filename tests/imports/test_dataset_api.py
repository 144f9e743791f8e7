import json

import pytest

from apps.datasets.models import DatasetVersion, Sample
from tests.formats.reading import jsonl, zipped
from tests.imports.flow import (
    DATASET,
    SAMPLES,
    codes,
    dataset_report,
    ended,
    publish,
    queue,
    upload,
    validate,
)


def test_a_bare_file_goes_from_draft_to_published_version(api):
    draft = upload(api, "dataset", {"My Set.jsonl": jsonl(SAMPLES)}).json()
    assert (draft["status"], draft["manifest"]) == ("draft", {"schema_version": 1})
    seen = draft["report"]
    assert (seen["valid"], seen["errors"], seen["has_manifest"]) == (False, [], False)
    assert (seen["detected_languages"], seen["sample_count"]) == (["de", "th"], 2)
    assert seen["suggested"]["dataset_key"] == "My-Set"
    assert queue(api, draft).status_code == 400

    report = validate(api, draft, DATASET)
    summary = report["report"]["summary"]
    assert (report["status"], summary["is_new_dataset"]) == ("validated", True)
    assert report["id"] != draft["id"] and "sample_count" not in report["report"]
    assert (report["report"]["diff"]["added"], report["report"]["diff"]["base_version_id"]) == (
        2,
        None,
    )

    job = ended(api, queue(api, report))
    version = DatasetVersion.objects.get()
    assert job["result"] == {
        "dataset_version_id": str(version.pk),
        "content_sha256": summary["content_sha256"],
    }
    assert list(Sample.objects.order_by("position").values_list("source", flat=True)) == [
        "Fähre",
        "ภูเขา",
    ]
    committed = api.get(f"/api/import-reports/{report['id']}").json()
    assert committed["status"] == "committed"
    assert committed["report"]["committed_version_id"] == str(version.pk)
    again = api.post(f"/api/import-reports/{report['id']}/validate", {"manifest": DATASET})
    assert again.status_code == 409


def test_a_later_version_is_compared_with_the_newest_and_keeps_the_first_name(api):
    first = publish(api, target_language="ja")
    changed = [SAMPLES[0] | {"reference_zh": "船"}, SAMPLES[1]]
    report = dataset_report(api, changed, name="Renamed", version_label="v2")["report"]
    assert (report["summary"]["name"], report["summary"]["target_language"]) == ("Demo", "ja")
    assert report["diff"]["base_version_id"] == first["dataset_version_id"]
    assert report["diff"]["details"] == [{"sample_id": "a", "change": "reference_changed"}]
    assert codes(dataset_report(api, changed)) == ["same_label"]
    assert codes(dataset_report(api, changed, version_label="v2", target_language="zh")) == [
        "manifest"
    ]


def test_the_content_of_any_earlier_version_is_refused_and_found_under_other_keys(api):
    first = publish(api)["dataset_version_id"]
    publish(api, SAMPLES[:1], version_label="v2")
    [error] = dataset_report(api, SAMPLES[::-1], version_label="v3")["report"]["errors"]
    assert (error["existing_version_id"], "v1" in error["message"]) == (first, True)
    copy = dataset_report(api, dataset_key="copy")["report"]
    assert copy["valid"] and copy["existing_versions"][0]["dataset_version_id"] == first


def test_faulty_rows_give_an_invalid_report_that_cannot_be_committed(api):
    report = dataset_report(api, [SAMPLES[0], SAMPLES[1] | {"source_language": 123}])
    [error] = report["report"]["errors"]
    assert (report["status"], error["file"], error["line"]) == ("invalid", "samples.jsonl", 2)
    assert report["report"]["summary"]["content_sha256"] == ""
    assert queue(api, report).status_code == 400
    assert api.post(f"/api/dataset-imports/{report['id']}/commit").status_code == 400


def test_a_bad_manifest_yields_no_summary(api):
    report = dataset_report(api, dataset_key="no spaces")
    assert codes(report) == ["manifest"] and "summary" not in report["report"]


def test_a_folder_or_zip_with_its_manifest_is_validated_in_one_step(api, tmp_path):
    files = {"samples.jsonl": jsonl(SAMPLES), "dataset_info.json": "\ufeff" + json.dumps(DATASET)}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    from_path = api.post("/api/dataset-imports/validate", {"path": str(tmp_path)}).json()
    packed = zipped({f"top/{name}": text for name, text in files.items()})
    from_zip = upload(api, "dataset", {"a.zip": packed}, "validate-upload").json()
    assert from_path["status"] == "validated"
    assert from_path["report"]["summary"] == from_zip["report"]["summary"]
    (tmp_path / "dataset_info.json").unlink()
    assert codes(api.post("/api/dataset-imports/validate", {"path": str(tmp_path)}).json()) == [
        "manifest"
    ]
    assert upload(api, "dataset", {"a.jsonl": "{}"}, "validate-upload").status_code == 400


def test_the_files_of_a_folder_may_be_uploaded_with_their_paths(api):
    files = {"a.de": "Berg\n", "a.zh": "山\n", "model.bin": b"\0"}
    draft = upload(api, "dataset", files, relative_path=[f"hills/{name}" for name in files]).json()
    assert draft["report"]["suggested"]["name"] == "hills"
    assert validate(api, draft, DATASET)["report"]["summary"]["languages"] == ["de"]


@pytest.mark.parametrize(
    "files",
    [
        {"a.zip": b"not a zip"},
        {"a.zip": zipped({"../a.jsonl": "{}"})},
        {"a.zip": zipped({"dataset_info.json": "{", "samples.jsonl": "{}"})},
        {"a.zip": zipped({"dataset_info.json": "[]", "samples.jsonl": "{}"})},
        {"a.zip": zipped({"dataset_info.json": "{}"})},
        {"a.pdf": b"%PDF"},
    ],
    ids=range(6),
)
def test_a_source_that_cannot_be_read_is_a_400(api, files):
    reply = upload(api, "dataset", files)
    assert (reply.status_code, type(reply.json()["detail"])) == (400, str)


def test_unknown_ids_and_paths_get_their_stated_statuses(api):
    nothing = "00000000-0000-4000-8000-000000000000"
    assert api.get(f"/api/import-reports/{nothing}").status_code == 404
    assert api.get(f"/api/import-commit-jobs/{nothing}").status_code == 404
    assert api.post(f"/api/dataset-imports/{nothing}/commit").status_code == 400
    assert api.post("/api/dataset-imports/nonsense/commit").status_code == 400
    assert api.post("/api/dataset-imports/prepare", {"path": "/no/such"}).status_code == 400
    assert api.post("/api/dataset-imports/prepare", {}).status_code == 422
    assert (
        api.post("/api/dataset-imports/prepare-upload", {}, format="multipart").status_code == 422
    )
    assert api.get("/api/import-commit-jobs?limit=0").status_code == 422
