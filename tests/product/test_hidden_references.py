import io
import zipfile

from apps.accounts.models import Role
from apps.datasets.models import Dataset
from tests.builders import make_user
from tests.product.furnished import REFERENCE
from tests.product.routes import PARAMETER, patterns

# Predictions share some of the reference's characters, but not these.
SECRET = REFERENCE[2:6]


def addresses(furnished):
    for route, _ in patterns():
        before_id = route.partition("/<")[0].rpartition("/")[2]
        if "<" not in route or before_id in furnished.ids:
            yield PARAMETER.sub(furnished.ids.get(before_id, ""), route)


def text_of(reply):
    content = reply.getvalue()
    if zipfile.is_zipfile(io.BytesIO(content)):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            content = b"".join(map(archive.read, archive.namelist()))
    return content.decode(errors="replace")


def revealing(client, furnished):
    query = {"job": furnished.jobs[2:], "first": "chrF", "second": furnished.jobs[3], "wait": 30}
    found = set()
    for address in addresses(furnished):
        reply = client.get(address, query)
        assert reply.status_code < 500, address
        if SECRET in text_of(reply):
            found.add(address)
    return found


def test_no_page_or_route_shows_hidden_references_to_an_editor(client, furnished):
    client.force_login(make_user(Role.EDITOR)[0])
    assert len(revealing(client, furnished)) >= 8
    Dataset.objects.update(hides_references=True)
    assert revealing(client, furnished) == set()
