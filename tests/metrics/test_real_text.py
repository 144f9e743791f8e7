import pytest

from tests.metrics.oracle import read_lines, sacrebleu_twin
from translateeval.core.metrics.bleu import Bleu
from translateeval.core.metrics.chrf import Chrf

pytestmark = pytest.mark.parametrize("metric", [Bleu(), Chrf()], ids=["bleu", "chrf"])


@pytest.mark.parametrize("test_set", ["wmt22-en-zh", "wmt24-en-zh"])
def test_every_wmt_line_is_counted_like_sacrebleu(real_data, test_set, metric):
    folder = real_data / test_set
    systems = sorted((folder / "systems").iterdir())
    assert len(systems) >= 12
    columns = [read_lines(file) for file in sorted(folder.glob("ref.*.txt"))]
    references = list(zip(*columns, strict=True))
    twin = sacrebleu_twin(metric, references=columns)

    for file in [*systems, folder / "source.txt"]:
        lines = read_lines(file)
        expected = twin._extract_corpus_statistics(lines, None)
        assert metric.count(lines, references).tolist() == expected, file.name


def test_every_ntrex_line_is_counted_like_sacrebleu(real_data, metric):
    files = sorted((real_data / "ntrex").glob("*.txt"))
    assert len(files) >= 42

    for file in files:
        # Neighbouring lines of one language share words, as two languages would not.
        lines = read_lines(file)
        translations, references = lines[0::2], [*lines[1::2], lines[-1]]
        expected = sacrebleu_twin(metric)._extract_corpus_statistics(translations, [references])
        statistics = metric.count(translations, [[text] for text in references])
        assert statistics.tolist() == expected, file.name
