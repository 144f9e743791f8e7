import re

import pytest
from playwright.sync_api import expect

from tests.builders import FERRY, make_run, make_version, result_with


@pytest.fixture
def job(ledger):
    version = make_version([("khm" if n % 2 else "uig", FERRY) for n in range(60)])
    run = make_run(version, [f"译文{n}" for n in range(60)], name="step-8000")
    return result_with(run, [*range(59), None])


def test_the_threshold_updates_in_place_and_survives_reload_and_back(page, job):
    page.goto("/results")
    page.get_by_role("link", name="step-8000", exact=True).click()
    expect(page.locator("#pass-rate")).to_have_text("65.0%")
    page.evaluate("window.samePage = true")
    page.get_by_label("Pass threshold").fill("50")
    expect(page.locator("#pass-rate")).to_have_text("15.0%")
    expect(page.get_by_label("Threshold slider")).to_have_value("50")
    assert page.evaluate("window.samePage")
    assert page.url.endswith("?threshold=50")
    page.reload()
    expect(page.locator("#pass-rate")).to_have_text("15.0%")
    page.go_back()
    expect(page.locator("#pass-rate")).to_have_text("65.0%")
    expect(page.get_by_label("Pass threshold")).to_have_value("20")


def test_sentence_filters_combine_and_a_row_expands(page, job):
    page.goto(f"/results/{job.pk}?threshold=10")
    rows = page.locator("#sentence-rows tbody tr")
    page.get_by_role("link", name="Next").click()
    expect(rows).to_have_count(10)
    page.locator("#sentences select[name=language]").select_option("khm")
    page.get_by_label("Score to compare with").fill("4")
    expect(rows).to_have_count(2)
    assert page.url.endswith("?threshold=10&language=khm&score_value=4")
    page.locator("#sentences").get_by_role("link", name="Score").click()
    expect(page.locator("#sentences th[aria-sort]")).to_have_text("Score")
    rows.first.locator("summary").click()
    expect(rows.first.locator("dd[lang=km]")).to_have_text("Satz 1")


def test_a_failed_refresh_shows_an_error(page, job):
    page.goto(f"/results/{job.pk}")
    page.context.clear_cookies()
    page.get_by_label("Pass threshold").fill("30")
    expect(page.get_by_role("alert")).to_contain_text("signed out")


def test_the_language_switch_keeps_the_address(page, job):
    page.goto(f"/results/{job.pk}")
    page.get_by_label("Pass threshold").fill("30")
    expect(page).to_have_url(re.compile("threshold=30"))
    page.get_by_role("button", name="中文").click()
    expect(page.locator("#language-table")).to_contain_text("高棉语")
    expect(page.locator("#threshold")).to_have_value("30")


def test_an_empty_ledger_says_what_to_do(site):
    assert "Import a dataset" in site.get("/results").text


def test_a_bad_address_is_explained(site, job):
    reply = site.get(f"/results/{job.pk}", {"threshold": 1234})
    assert reply.status_code == 400
    assert "1234 is outside" in reply.text
