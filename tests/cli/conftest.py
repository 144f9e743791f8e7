import json
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def ask(cli):
    """Runs a command with --json, checks its exit status, and gives what it printed."""

    def run(*arguments, status=0, **options):
        done = cli(*arguments, "--json", **options)
        assert done.returncode == status, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture
def write(tmp_path):
    """Writes lines, of which dictionaries become JSON, to a file and gives its path."""

    def write_file(name, *lines):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        texts = (line if isinstance(line, str) else json.dumps(line) for line in lines)
        path.write_bytes("".join(f"{text}\n" for text in texts).encode())
        return path

    return write_file
