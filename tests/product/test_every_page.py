"""Follows links through a ledger whose every text is markup, and examines each kind of page."""

from urllib.parse import parse_qs, urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import resolve

LINKS = "[...document.querySelectorAll('a[href]')].map(link => link.href)"
SETTLED = "!document.querySelector('.htmx-request')"
# axe takes a second for each page, so the Chinese, dark walk gives it the first few only.
DARK_PAGES = 5
MUST_BE_SEEN = {"home", "results", "result", "compare", "compare-sentences", "run", "account"}


def kind_of(address):
    """Addresses of one view are of one kind, unless they compare results."""
    parts = urlsplit(address)
    match = resolve(parts.path)
    is_page = not hasattr(match.func, "cls")
    return is_page and (match.url_name or match.route, len(parse_qs(parts.query).get("job", [])))


def visit_all(page, furnished):
    """Yields with the browser on each kind of page in turn."""
    bleu, other_bleu, _, judged = furnished.jobs
    waiting = ["/", f"/results/{judged}", f"/compare?job={bleu}&job={other_bleu}"]
    seen = set()
    while waiting:
        address = waiting.pop(0)
        if not (kind := kind_of(address)) or kind in seen:
            continue
        seen.add(kind)
        assert page.goto(address).ok, address
        page.wait_for_function(f"() => {SETTLED}")
        yield address
        waiting += page.evaluate(LINKS)
    assert {name for name, _ in seen} >= MUST_BE_SEEN


@pytest.mark.parametrize("language", ["en", "zh-hans"])
def test_text_stays_text_and_every_page_fits_and_is_accessible(page, ledger, furnished, language):
    page.context.add_cookies([{"name": "django_language", "value": language, "url": ledger.url}])
    page.set_viewport_size({"width": 1024, "height": 768})
    page.emulate_media(color_scheme="light" if language == "en" else "dark")
    faults = []
    for number, address in enumerate(visit_all(page, furnished)):
        if page.locator("x-x, img[src=x]").count() or "<x-x>1337" in page.inner_text("body"):
            faults.append((address, "markup took effect"))
        if page.evaluate("document.documentElement.scrollWidth") > 1024:
            faults.append((address, "wider than the window"))
        if language != "en" and number >= DARK_PAGES:
            continue
        faults += [
            (address, violation["id"], violation["nodes"][0]["html"][:200])
            for violation in Axe().run(page).response["violations"]
            if violation["impact"] in ("serious", "critical")
        ]
    assert not faults, "\n".join(map(str, faults))
