import json

import pytest

from apps.accounts.models import User
from apps.datasets.models import Dataset, Sample
from apps.methods.models import Option
from apps.runs.models import Evaluation, Prediction, Run
from tests.builders import finished
from tests.formats.reading import jsonl, zipped
from tests.imports.flow import (
    PREDICTIONS,
    RUN,
    SAMPLES,
    bleu,
    codes,
    dataset_report,
    ended,
    publish,
    queue,
    run_report,
    upload,
    validate,
)

ROWS = jsonl(PREDICTIONS)


def by_hash(key, version):
    return {"dataset_key": key, "dataset_content_sha256": version["content_sha256"].upper()}


def test_predictions_become_a_scored_run(api):
    version = publish(api)
    draft = upload(api, "submission", {"predictions.jsonl": ROWS}).json()
    assert draft["manifest"] == {"schema_version": 1, "datasets": [{}]}
    assert draft["report"]["root_predictions"] and not draft["report"]["prediction_directories"]
    report = validate(api, draft, RUN | {"datasets": [by_hash("demo", version)]})
    [row] = report["report"]["datasets"]
    assert (row["dataset_version_id"], row["prediction_count"]) == (
        version["dataset_version_id"],
        2,
    )

    result = ended(api, queue(api, report, bleu()))["result"]
    [job] = finished(Evaluation.objects.get(pk=result["task_id"], run=result["submission_id"]))
    assert (job.status, job.completed_items) == ("completed", 2)
    stored = Prediction.objects.order_by("position").values_list(
        "translation", "predicted_language"
    )
    assert list(stored) == [("渡轮出发", "de"), ("山路关闭", "")]
    assert Run.objects.get().prediction_sets.get().sha256 == row["predictions_sha256"]
    assert Option.objects.filter(category="model", value="tiny").exists()


def test_several_datasets_lie_in_folders_named_by_their_keys(api):
    publish(api)
    publish(api, SAMPLES[:1], dataset_key="other")
    files = {"demo/predictions.jsonl": ROWS, "other/out.txt": "船\n", "logs/train.txt": "loss"}
    other = {"dataset_key": "other", "version_label": "v1"}
    files["result_info.json"] = json.dumps({"datasets": [other]})
    draft = upload(api, "submission", {"a.zip": zipped(files)}).json()
    assert draft["manifest"]["datasets"] == [other, {"dataset_key": "demo"}]
    report = validate(api, draft, RUN | {"datasets": [other, *RUN["datasets"]]})
    assert report["report"]["summary"]["prediction_count"] == 3
    assert api.post(f"/api/submission-imports/{report['id']}/commit", bleu()).status_code == 200
    assert Evaluation.objects.get().dataset_jobs.count() == 2


@pytest.mark.parametrize(
    ("names", "errors"),
    [
        (["demo/predictions.jsonl"], []),
        (["wrap/demo/predictions.jsonl"], []),
        (["demo/predictions.jsonl", "predictions.jsonl"], ["files"]),
        (["demo/predictions.jsonl", "stray/predictions.jsonl"], ["files"]),
        (["stray/predictions.jsonl"], ["files", "files"]),
    ],
)
def test_folders_must_agree_with_the_manifest(api, names, errors):
    publish(api)
    draft = upload(api, "submission", {"a.zip": zipped(dict.fromkeys(names, ROWS))}).json()
    assert codes(validate(api, draft, RUN)) == errors


def test_the_key_and_hash_must_name_one_version_together(api, tmp_path):
    first, second = publish(api), publish(api, SAMPLES[:1], version_label="v2")
    assert codes(run_report(api, datasets=[by_hash("absent", first)])) == ["version"]
    assert codes(run_report(api, datasets=[by_hash("demo", {"content_sha256": "0" * 64})])) == [
        "version"
    ]
    (tmp_path / "predictions.jsonl").write_text(ROWS)
    (tmp_path / "result_info.json").write_text(
        json.dumps(RUN | {"datasets": [by_hash("demo", first)]})
    )
    for version, errors in (first, []), (second, ["version"]):
        body = {"path": str(tmp_path), "version_overrides": {"demo": version["dataset_version_id"]}}
        assert codes(api.post("/api/submission-imports/validate", body).json()) == errors


def test_predictions_for_another_version_name_it(api):
    publish(api)
    fitting = publish(api, SAMPLES[1:], version_label="v2")
    report = run_report(api, PREDICTIONS[:1])["report"]
    assert report["datasets"][0]["missing_count"] == 1
    assert report["errors"][0]["sample_ids"] == ["a"]
    assert report["errors"][1]["existing_version_id"] == fitting["dataset_version_id"]


def test_a_dataset_can_be_derived_for_the_languages_that_are_covered(api):
    publish(api, [SAMPLES[0], SAMPLES[1] | {"domain": "road", "extra_references": ["路封了"]}])
    draft = upload(api, "submission", {"out.th.txt": "山路关闭\n"}).json()
    offer = validate(api, draft, RUN)["report"]["errors"][-1]
    offer.pop("dataset_key")
    derived = api.post("/api/dataset-imports/derive", offer).json()
    assert derived["report"]["summary"]["dataset_key"] == "demo-th"
    assert derived["report"]["summary"]["reference_count"] == 2
    version = ended(api, queue(api, derived))["result"]
    assert codes(validate(api, draft, RUN | {"datasets": [by_hash("demo-th", version)]})) == []
    assert api.post("/api/dataset-imports/derive", offer | {"languages": ["vi"]}).status_code == 400


def test_blank_translations_need_to_be_allowed(api):
    publish(api)
    rows = [PREDICTIONS[0], {"sample_id": "a", "translation_zh": ""}]
    assert codes(run_report(api, rows)) == ["blank_translations"]
    ended(api, queue(api, run_report(api, rows, allow_blank=True), bleu()))
    assert Run.objects.get().prediction_sets.get().blank_count == 1


def test_a_method_card_is_checked_and_kept(api):
    publish(api)
    assert codes(run_report(api, method_card={"name": "No id"})) == ["manifest"]
    card = {"method_id": "vendor", "name": "A vendor", "class": "api"}
    ended(api, queue(api, run_report(api, method_card=card), bleu()))
    assert Run.objects.get().manifest["method_card"].items() >= card.items()


def test_language_detection_is_settled_at_validation(api):
    publish(api)
    for mode, expected in ("auto_detect", True), ("default", False):
        report = run_report(api, inference={"platform": "x", "mode": mode})
        assert report["report"]["summary"]["detects_language"] is expected


def test_a_derived_dataset_keeps_hidden_references_hidden(api):
    version = publish(api)["dataset_version_id"]
    publish(api, SAMPLES[1:], dataset_key="open")
    Dataset.objects.filter(key="demo").update(hides_references=True)
    api.force_authenticate(User.objects.create(username="editor", is_staff=True))
    body = {"dataset_version_id": version, "languages": ["de"]}
    derived = api.post("/api/dataset-imports/derive", body).json()
    swap = {"columns": {"source_text": "reference", "reference": "source"}}
    swapped = validate(api, derived, derived["manifest"] | swap)
    assert "渡船" not in str([derived, swapped])
    into_open = derived["manifest"] | {"dataset_key": "open", "version_label": "v2"}
    assert codes(validate(api, derived, into_open)) == ["manifest"]
    ended(api, queue(api, swapped))
    assert Dataset.objects.get(key="demo-de").hides_references
    assert Sample.objects.get(version__dataset__key="demo-de").source == "Fähre"


def test_another_editor_cannot_look_into_an_upload(api):
    report = dataset_report(api)
    assert "渡船" in str(report["report"]["preview"])
    api.force_authenticate(User.objects.create(username="editor", is_staff=True))
    assert "渡船" not in str(api.get(f"/api/import-reports/{report['id']}").json())
    again = api.post(f"/api/import-reports/{report['id']}/validate", {"manifest": {}})
    assert again.status_code == 403
