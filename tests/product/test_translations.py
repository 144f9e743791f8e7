import gettext
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from babel.messages.pofile import read_po

from tests.requirements import require

ROOT = Path(__file__).parents[2]
CATALOGUE = Path("locale/zh_Hans/LC_MESSAGES/django.po")


def messages_in(path):
    with path.open("rb") as file:
        return [message for message in read_po(file) if message.id]


@pytest.fixture(scope="module")
def messages():
    return messages_in(ROOT / CATALOGUE)


def test_every_message_is_translated(messages):
    def texts(message):
        return message.string[:1] if message.pluralizable else [message.string]

    assert [m.id for m in messages if m.fuzzy or not all(texts(m))] == []


def test_the_catalogue_has_every_message_of_the_source(messages, tmp_path):
    require(shutil.which("xgettext"), "Collecting messages needs gettext")
    for folder in ("apps", "translateeval", "templates", "locale"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.pyc"))
    subprocess.run([sys.executable, "-m", "django", "makemessages"], cwd=tmp_path, check=True)
    collected = {(m.context, m.id) for m in messages_in(tmp_path / CATALOGUE)}
    assert collected == {(m.context, m.id) for m in messages}
    subprocess.run(
        ["msgfmt", "--check-format", "-o", tmp_path / "out", ROOT / CATALOGUE], check=True
    )


def test_the_compiled_catalogue_is_up_to_date(messages):
    with (ROOT / CATALOGUE).with_suffix(".mo").open("rb") as file:
        compiled = gettext.GNUTranslations(file)
    for message in messages:
        if message.pluralizable:
            assert compiled.ngettext(*message.id, 2) == message.string[0]
        elif message.context:
            assert compiled.pgettext(message.context, message.id) == message.string
        else:
            assert compiled.gettext(message.id) == message.string
