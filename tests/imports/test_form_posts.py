"""The import forms, posted without a browser."""

from apps.accounts.models import User
from apps.imports.models import CommitJob
from tests.builders import BLEU, revision_of
from tests.formats.reading import jsonl, workbook, zipped
from tests.imports.flow import (
    PREDICTIONS,
    RUN,
    SAMPLES,
    bleu,
    dataset_report,
    ended,
    publish,
    queue,
    run_report,
    upload,
    validate,
)

DETAILS = {"run_name": "r", "model_family": "m", "checkpoint_name": "c"}
DETAILS |= {"inference.platform": "p", "inference.mode": "default"}


def check(site, report_id, **fields):
    reply = site.post(f"/imports/reports/{report_id}/check", fields)
    return reply.context["report"]


def test_a_form_that_is_sent_twice_commits_once(api, site):
    version = publish(api)["dataset_version_id"]
    draft = upload(api, "submission", {"a.jsonl": jsonl(PREDICTIONS)}).json()
    fields = DETAILS | {"version": version, "picker": ""}
    refused = site.post(f"/runs/import/{draft['id']}", fields)
    assert "Choose at least one evaluator." in refused.text and 'value="r"' in refused.text
    for _ in range(2):
        sent = site.post(
            f"/runs/import/{draft['id']}", fields | {"evaluator": revision_of(BLEU).pk}
        )
        assert sent.status_code == 302
    assert CommitJob.objects.count() == 1


def test_each_folder_gets_its_own_version_whatever_its_name(api, site):
    first, second = publish(api), publish(api, SAMPLES[:1], dataset_key="other")
    files = {"demo/predictions.jsonl": jsonl(PREDICTIONS), "night run/predictions.txt": "船"}
    draft = upload(api, "submission", {"a.zip": zipped(files)}).json()
    slots = site.get(f"/runs/import/{draft['id']}").context["slots"]
    assert [(slot.folder, slot.version and slot.version.label) for slot in slots] == [
        ("demo", "v1"),
        ("night run", None),
    ]
    versions = [version["dataset_version_id"] for version in (first, second)]
    report = check(site, draft["id"], **DETAILS, version=versions)
    assert [row["dataset_version_id"] for row in report.content["datasets"]] == versions
    assert report.status == "validated"


def test_a_hash_that_matches_no_version_is_not_replaced_unasked(api, site):
    publish(api)
    manifest = jsonl([{"datasets": [{"dataset_key": "demo", "dataset_content_sha256": "0" * 64}]}])
    files = {"a.jsonl": jsonl(PREDICTIONS), "result_info.json": manifest}
    draft = upload(api, "submission", files).json()
    assert "hash matches no version" in site.get(f"/runs/import/{draft['id']}").text
    report = check(site, draft["id"], **DETAILS, version="")
    assert [error["code"] for error in report.content["errors"]] == ["version"]


def test_settings_that_are_not_json_are_shown_again_as_typed(api, site):
    draft = upload(api, "submission", {"a.jsonl": jsonl(PREDICTIONS)}).json()
    report = check(site, draft["id"], **DETAILS, **{"inference.decoding": "beam=4"})
    shown = site.get(report.get_absolute_url()).text
    assert (
        "Decoding settings (JSON) must be a JSON object." in shown and "beam=4</textarea>" in shown
    )


def test_choosing_another_sheet_forgets_the_columns_of_the_first(api, site):
    book = workbook(One=[["x", "y"], ["Berg", "山"]], Two=[["u", "v"], ["See", "湖"]])
    draft = upload(api, "dataset", {"a.xlsx": book}).json()
    fields = {"dataset_key": "k", "name": "n", "version_label": "1", "source_language": "de"}
    first = check(site, draft["id"], **fields, sheet="", role=["source_text", "reference"])
    assert first.status == "validated"
    second = check(site, first.pk, **fields, sheet="Two", role=["source_text", "reference"])
    assert (second.given["columns"], second.content["preview"]["columns"]) == (None, ["u", "v"])


def test_a_viewer_is_offered_no_import(client, ledger):
    client.force_login(User.objects.create(username="viewer"))
    assert client.get("/datasets/import").status_code == 403
    assert "Import progress" not in client.get("/datasets").text


def test_a_failed_job_is_not_retried_once_its_files_are_committed_by_another(api, site):
    publish(api)
    first = run_report(api)
    failed = ended(api, queue(api, first, {"evaluators": []}))
    second = validate(api, first, RUN)
    queue(api, second, bleu())
    before = CommitJob.objects.get(pk=failed["id"]).finished_at
    assert site.post(f"/imports/jobs/{failed['id']}/retry").url.endswith(second["id"])
    assert CommitJob.objects.get(pk=failed["id"]).finished_at == before


def test_another_editor_may_not_estimate_commit_or_retry_an_import(api, client):
    publish(api)
    dataset, run = dataset_report(api, dataset_key="other"), run_report(api)
    failed = ended(api, queue(api, run, {"evaluators": []}))
    editor = User.objects.create(username="editor", is_staff=True)
    api.force_authenticate(editor)
    client.force_login(editor)
    replies = [
        api.post(f"/api/dataset-imports/{dataset['id']}/commit"),
        api.post(f"/api/submission-imports/{run['id']}/commit", bleu()),
        api.post(f"/api/import-reports/{run['id']}/estimate", bleu()),
        queue(api, run, bleu()),
        client.post(f"/imports/reports/{run['id']}/estimate"),
        client.post(f"/imports/jobs/{failed['id']}/retry"),
    ]
    assert [(r.status_code, "Only its author" in r.text) for r in replies] == [(403, True)] * 6


def test_only_those_who_may_open_a_failed_import_are_offered_its_form_and_a_retry(api, site):
    publish(api)
    run = run_report(api)
    failed = ended(api, queue(api, run, {"evaluators": []}))
    offers = f"/imports/jobs/{failed['id']}/retry", run["id"]
    assert all(offer in site.get("/queue").text for offer in offers)
    site.force_login(User.objects.create(username="editor", is_staff=True))
    text = site.get("/queue").text
    assert RUN["run_name"] in text and not any(offer in text for offer in offers)
