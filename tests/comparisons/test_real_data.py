from collections import Counter

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from sacrebleu.metrics import BLEU
from sacrebleu.significance import PairedTest

from tests.builders import finished, make_run, make_version, score, start
from tests.comparisons.ledgers import compared
from tests.metrics.oracle import read_lines
from translateeval.core.flags import Flag, flag_translation


def test_intervals_and_p_values_agree_with_sacrebleu_on_wmt22(api, real_data):
    folder = real_data / "wmt22-en-zh"
    references = read_lines(folder / "ref.A.txt")
    names = ["Online-A", "Online-Y", "AISP-SJTU", "DLUT"]
    systems = [(name, read_lines(folder / "systems" / f"{name}.txt")) for name in names]
    version = make_version([("en", text) for text in references])
    metric = BLEU(tokenize="zh", references=[references])

    columns = compared(api, *(score(make_run(version, texts)) for _, texts in systems))["columns"]

    expected = metric.corpus_score(systems[0][1], None, n_bootstrap=1000)
    bounds = expected._mean - expected._ci, expected._mean + expected._ci
    assert columns[0]["overall"]["interval"] == pytest.approx(bounds, abs=0.2)
    _, results = PairedTest(systems, {"BLEU": metric}, None, test_type="ar", n_samples=2000)()
    assert [column["overall"]["p_value"] for column in columns[1:]] == pytest.approx(
        [result.p_value for result in results["BLEU"][1:]], abs=0.035
    )


def test_bleu_correlates_with_the_wmt24_ratings_at_0_145(api, real_data):
    folder = real_data / "wmt24-en-zh"
    version = make_version([("en", text) for text in read_lines(folder / "ref.A.txt")])
    for evaluation in [
        start(make_run(version, read_lines(path), name=path.stem))
        for path in (folder / "systems").iterdir()
    ]:
        finished(evaluation)
    file = SimpleUploadedFile("esa.tsv", (folder / "human-esa.tsv").read_bytes())
    fields = {"evaluator": "ESA", "low": 0, "high": 100, "dataset_version_id": version.pk}
    api.post("/api/score-imports", {"file": file, **fields}, format="multipart")

    reply = api.get("/api/results/agreement?first=BLEU&second=ESA&wait=60").json()

    assert (reply["pairs"], round(reply["pearson"], 3), reply["run_pairs"]) == (7608, 0.145, 66)


def raised(real_data, *files):
    rows = zip(*(read_lines(real_data / name) for name in files), strict=True)
    return Counter(
        flag for s, text, reference in rows for flag in flag_translation(s, text, [reference])
    )


def test_human_translations_seldom_raise_a_flag(real_data):
    wmt22 = [f"wmt22-en-zh/{name}.txt" for name in ("source", "ref.A", "ref.B")]
    ntrex = [f"ntrex/newstest2019-ref.{code}.txt" for code in ("khm", "zho-TW", "zho-CN")]

    second_reference, traditional = raised(real_data, *wmt22), raised(real_data, *ntrex)

    assert second_reference.total() <= 0.005 * 2037
    assert traditional.pop(Flag.TRADITIONAL) >= 0.99 * 1997
    assert traditional.total() <= 0.005 * 1997


def test_the_refusal_in_wmt24_is_flagged(real_data):
    names = ("source", "systems/Claude-3.5", "ref.A")
    source, refusal, reference = (
        read_lines(real_data / f"wmt24-en-zh/{n}.txt")[712] for n in names
    )

    assert Flag.WRONG_SCRIPT | Flag.CHAT_PREAMBLE in flag_translation(source, refusal, [reference])
