"""From `translateeval run` to a run card with intervals, with the server running.

    python -m tests.benchmarks.harness DATA_FOLDER

A plugin replays NTREX's Traditional Chinese lines on the Khmer to Simplified Chinese corpus.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.waiting import wait_until
from translateeval.local.home import Home
from translateeval.local.server import find

PLUGIN = """
import json

class Replay:
    def __init__(self, manifest, method_dir):
        self.lines = json.loads((method_dir / "lines.json").read_bytes())

    async def translate(self, entries, config):
        return [{"id": entry["id"], "predicted": self.lines[entry["id"]]} for entry in entries]
"""


def write_replay(data, folder):
    """Writes the plugin, and its corpus beside it. Gives the corpus, lines and references."""
    sources, references, lines = (
        (data / f"ntrex/newstest2019-ref.{code}.txt")
        .read_text("utf-8")
        .removesuffix("\n")
        .split("\n")
        for code in ("khm", "zho-CN", "zho-TW")
    )
    manifest = {"name": "Replay", "method_id": "replay", "class": "custom-plugin"}
    manifest |= {"entry_point": "replay:Replay", "dependency_class": "S", "dependencies": []}
    folder.mkdir()
    (folder / "method.json").write_text(json.dumps(manifest))
    (folder / "lines.json").write_text(json.dumps(lines))
    (folder / "replay.py").write_text(PLUGIN)
    entries = [
        {"id": number, "source": source, "reference": reference}
        for number, (source, reference) in enumerate(zip(sources, references, strict=True))
    ]
    header = {"id": "ntrex-khm", "version": "2019", "language_pair": "khm>zho-CN"}
    corpus = folder.with_name("ntrex-khm.json")
    corpus.write_text(json.dumps({"dataset": header, "entries": entries}))
    return corpus, lines, references


def main(data, folder):
    corpus, _, _ = write_replay(data, folder / "replay")
    os.environ["TRANSLATION_EVAL_HOME"] = str(folder / "home")
    program = [sys.executable, "-m", "translateeval"]
    run = [*program, "run", "--method", folder / "replay", "--corpus", corpus, "-o", folder / "out"]
    serve = [*program, "serve", "--port", "0", "--no-browser"]
    with subprocess.Popen(serve, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: find(Home.current()), "the server", 200)
            cases = {
                "first run, which imports the corpus": [],
                "second run": [],
                "in the sandbox": ["--sandbox"],
                "without the server": ["--no-record"],
            }
            for case, flags in cases.items():
                started, clock = time.time(), time.perf_counter()
                report = json.loads(subprocess.check_output([*run, *flags, "--json"]))
                whole = time.perf_counter() - clock
                to_card = Path(report["run_card"]).stat().st_mtime - started
                print(f"{case}: run card after {to_card:.1f} s, all done after {whole:.1f} s")
        finally:
            server.terminate()
    for name in ("chrf_plus_plus", "bleu"):
        bounds = report["scores"]["confidence_intervals"][name]
        print(f"{name}: {report['scores'][name]:.4f} ({bounds['low']:.2f} to {bounds['high']:.2f})")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder that holds ntrex/")
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().data, Path(scratch))
