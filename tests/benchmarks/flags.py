"""How often each flag fires on human translations, and on real systems' output.

    python -m tests.benchmarks.flags DATA_FOLDER

A reference never flags itself, so each human translation is checked against another one.
"""

import sys
import time
from collections import Counter
from pathlib import Path

from tests.metrics.oracle import read_lines
from translateeval.core.flags import flag_translation


def report(title, triples):
    """Each triple holds the paths of the sources, the translations and the references."""
    rows = [row for paths in triples for row in zip(*map(read_lines, paths), strict=True)]
    began = time.process_time()
    flags = [flag_translation(source, text, [reference]) for source, text, reference in rows]
    rate = len(rows) / (time.process_time() - began)
    print(f"{title}: {len(rows):,} sentences, {rate:,.0f} a second")
    for flag, count in Counter(flag for raised in flags for flag in raised).most_common():
        print(f"  {flag.name.lower():18}{count:7,}{count / len(rows):8.2%}")


def main(folder):
    source, a, b = (folder / f"wmt22-en-zh/{name}.txt" for name in ("source", "ref.A", "ref.B"))
    report("WMT22, each reference against the other", [(source, a, b), (source, b, a)])

    *sources, simplified, traditional = sorted((folder / "ntrex").glob("newstest2019-ref.*.txt"))
    report("NTREX, zho-TW against zho-CN", [(each, traditional, simplified) for each in sources])
    report("NTREX, zho-CN against zho-TW", [(each, simplified, traditional) for each in sources])

    wmt24 = folder / "wmt24-en-zh"
    systems = sorted((wmt24 / "systems").iterdir())
    report("WMT24 systems", [(wmt24 / "source.txt", each, wmt24 / "ref.A.txt") for each in systems])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
