"""The steps of an import, over the API."""

from django.core.files.uploadedfile import SimpleUploadedFile

from tests.builders import BLEU, revision_of
from tests.formats.reading import jsonl
from tests.waiting import wait_until

SAMPLES = [
    {"sample_id": "a", "source_language": "de", "source_text": "Fähre", "reference_zh": "渡船出发"},
    {"sample_id": "b", "source_language": "th", "source_text": "ภูเขา", "reference_zh": "山路封闭"},
]
PREDICTIONS = [
    {"sample_id": "b", "translation_zh": "山路关闭"},
    {"sample_id": "a", "translation_zh": "渡轮出发", "predicted_language": "de"},
]
DATASET = {"schema_version": 1, "dataset_key": "demo", "name": "Demo", "version_label": "v1"}
RUN = {
    "schema_version": 1,
    "run_name": "exp-1",
    "model_family": "tiny",
    "checkpoint_name": "step-8",
    "inference": {"platform": "nvidia", "mode": "default"},
    "datasets": [{"dataset_key": "demo", "version_label": "v1"}],
}


def upload(api, kind, files, route="prepare-upload", **fields):
    contents = {name: c.encode() if isinstance(c, str) else c for name, c in files.items()}
    body = {"file": [SimpleUploadedFile(*named) for named in contents.items()], **fields}
    return api.post(f"/api/{kind}-imports/{route}", body, format="multipart")


def validate(api, report, manifest):
    reply = api.post(f"/api/import-reports/{report['id']}/validate", {"manifest": manifest})
    assert reply.status_code == 200, reply.json()
    return reply.json()


def dataset_report(api, rows=SAMPLES, **manifest):
    draft = upload(api, "dataset", {"samples.jsonl": jsonl(rows)}).json()
    return validate(api, draft, DATASET | manifest)


def run_report(api, rows=PREDICTIONS, **manifest):
    draft = upload(api, "submission", {"predictions.jsonl": jsonl(rows)}).json()
    return validate(api, draft, RUN | manifest)


def publish(api, rows=SAMPLES, **manifest):
    report = dataset_report(api, rows, **manifest)
    reply = api.post(f"/api/dataset-imports/{report['id']}/commit")
    assert reply.status_code == 200, report
    return reply.json()


def bleu():
    return {"evaluators": [{"evaluator_revision_id": str(revision_of(BLEU).pk)}]}


def queue(api, report, body=None):
    return api.post(f"/api/import-reports/{report['id']}/commit-job", body)


def ended(api, reply):
    assert reply.status_code == 202, reply.json()

    def final():
        job = api.get(f"/api/import-commit-jobs/{reply.json()['id']}").json()
        return job if job["status"] in ("completed", "failed") else None

    return wait_until(final, "the import to end")


def codes(report):
    return [error["code"] for error in report["report"]["errors"]]
