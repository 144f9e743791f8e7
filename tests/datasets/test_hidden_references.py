import pytest
from rest_framework.test import APIClient

from apps.accounts.models import User
from tests.builders import make_version
from translateeval.core.records import SampleRecord

SECRETS = ["山路", "小径", "渡船", "码头"]


@pytest.fixture
def versions(api):
    first = make_version(
        [
            SampleRecord("a", "de", "Weg", "山路", ("小径",)),
            SampleRecord("b", "de", "Boot", "渡船"),
        ],
        key="secret",
    )
    second = make_version(
        [SampleRecord("a", "de", "Pfad", "山路"), SampleRecord("b", "de", "Boot", "码头")],
        key="secret",
        label="v2",
    )
    reply = api.patch(f"/api/datasets/{first.dataset_id}", {"hides_references": True})
    assert reply.json()["hides_references"] is True
    return first, second


@pytest.fixture
def editor(ledger):
    client = APIClient()
    client.force_login(User.objects.create(username="editor", is_staff=True))
    return client


def test_the_api_neither_gives_searches_nor_sorts_hidden_references(api, editor, versions):
    address = f"/api/dataset-versions/{versions[0].pk}/samples"

    row = editor.get(address).json()["items"][0]

    assert (row["source_text"], row["reference_zh"], row["extra_references"]) == ("Weg", None, [])
    assert [editor.get(address, {"q": q}).json()["total"] for q in ["山", "径", "weg"]] == [0, 0, 1]
    assert editor.get(address, {"sort": "reference_zh"}).status_code == 403
    assert api.get(address).json()["items"][0]["reference_zh"] == "山路"


def test_pages_show_hidden_references_only_to_administrators(site, editor, versions):
    first, _ = versions
    for address in [f"/dataset-versions/{first.pk}", f"/datasets/{first.dataset_id}/diff"]:
        assert "山路" in site.get(address).text
        page = editor.get(address).text
        assert "Weg" in page
        assert not any(character in page for character in "".join(SECRETS))


def test_a_diff_does_not_tell_whether_a_hidden_reference_changed(editor, versions):
    context = editor.get(f"/datasets/{versions[0].dataset_id}/diff").context

    assert {kind.value: number for kind, _, number in context["counts"]} == {
        "added": 0,
        "removed": 0,
        "source_changed": 1,
    }
    assert context["unchanged"] == 1


def test_only_an_administrator_switches_it(site, editor, versions):
    dataset = versions[0].dataset
    route, form = f"/api/datasets/{dataset.pk}", f"/datasets/{dataset.pk}/references"

    assert editor.patch(route, {"hides_references": False}, format="json").status_code == 403
    assert editor.post(form, {"hide": "false"}).status_code == 403
    assert editor.get(route).json()["hides_references"] is True

    site.post(form, {"hide": "false"})
    assert editor.get(route).json()["hides_references"] is False
