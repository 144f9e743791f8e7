from playwright.sync_api import expect

from apps.accounts.models import User
from apps.methods.models import Option
from tests.builders import FERRY, ROAD, make_run, make_version

DEVICES = "/admin/methods/deviceoption/"


def test_an_editor_keeps_the_lists_and_a_viewer_does_not(client, ledger):
    form = {"value": "h100", "label": "H100", "enabled": "on"}

    client.force_login(User.objects.create(username="viewer"))
    assert client.post(f"{DEVICES}add/", form).status_code == 403
    client.force_login(User.objects.create(username="editor", is_staff=True))
    assert client.post(f"{DEVICES}add/", form).status_code == 302

    assert Option.objects.get(value="h100").category == "device"
    for kind in ["model", "device", "platform", "precision", "mode"]:
        for page in ["", "add/", "?o=4&q=a"]:
            assert client.get(f"/admin/methods/{kind}option/{page}").status_code == 200


def test_the_form_keeps_the_rules_of_the_api(site):
    def errors(**form):
        return site.post(f"{DEVICES}add/", {"label": "New", **form}).context["adminform"].errors

    assert errors(value="ax650") == {"value": ["This list already has the value “ax650”."]}
    assert errors(value="h100", sdk="CUDA") == {
        "platform": ["A device with an SDK needs a platform."]
    }

    device = Option.objects.get(value="ax650")
    site.post(f"{DEVICES}{device.pk}/change/", {"value": "other", "label": "650"})
    device.refresh_from_db()
    assert (device.value, device.label, device.enabled) == ("ax650", "650", False)


def test_an_option_cannot_be_moved_through_another_list(site):
    precision = Option.objects.get(value="int8")

    site.post(f"{DEVICES}{precision.pk}/change/", {"label": "Moved"})

    precision.refresh_from_db()
    assert (precision.category, precision.label) == ("precision", "INT8")


def test_deleting_a_used_option_warns_first(page):
    make_run(make_version(), [FERRY, ROAD], inference={"device": "ax650"})

    page.goto("/admin/methods/")
    page.get_by_role("link", name="Devices").click()
    page.get_by_role("link", name="ax650").click()
    page.get_by_role("link", name="Delete").click()
    expect(page.get_by_text("Runs use ax650.")).to_be_visible()
    assert Option.objects.filter(value="ax650").exists()
    page.get_by_role("button", name="Delete").click()

    expect(page.locator("#result_list tbody th")).to_have_text(["nvidia-1080ti", "nvidia-2080ti"])
