import csv
import io

import pytest

from tests.builders import make_run, score
from tests.comparisons.ledgers import compared, translations


@pytest.fixture
def table(api, rivals):
    texts = translations(rivals.samples, lo=0.6)
    odd = score(make_run(rivals.baseline.version, texts, name="=a_1|50%\n\\input{x}"))
    query = {"job": [*rivals.ids, odd.pk], "wait": 60}
    return lambda form: api.get("/api/results/compare/table", query | {"format": form}).text


def test_csv_has_unrounded_figures_with_their_signature_and_no_formula(api, rivals, table):
    rows = list(csv.DictReader(io.StringIO(table("csv").removeprefix("\ufeff"))))

    lao = compared(api, rivals.baseline, rivals.candidate)["columns"][1]["groups"][2]
    assert (rows[7]["run"], rows[7]["group"], rows[7]["outcome"]) == ("next", "lo", "worse")
    assert (float(rows[7]["difference"]), float(rows[7]["low"])) == (
        lao["difference"],
        lao["interval"][0],
    )
    assert all("tok:zh" in row["signature"] for row in rows)
    assert rows[8]["run"].startswith("'=")


def test_markdown_and_latex_keep_a_runs_name_as_text_and_carry_the_signature(table):
    markdown, latex = table("markdown"), table("latex")

    assert markdown.startswith("| Language | base | next | =a\\_1\\|50% \\\\input{x} |\n")
    assert "| Rank | 1 | 2 | 3 |" in markdown
    assert r"=a\_1\textbar{}50\% \textbackslash{}input\{x\} \\" in latex
    assert ["tok:zh" in text for text in (markdown, latex)] == [True, True]
    rows = {line.split()[1]: line for line in markdown.splitlines() if line.startswith("|")}
    assert [rows[name].count("*") for name in ("Tibetan", "Khmer", "Lao")] == [0, 1, 2]


def test_the_command_prints_the_verdict_and_the_matrix_or_a_table(cli, rivals):
    shown = cli("compare", "base", rivals.candidate.run.pk).stdout
    exported = cli("compare", *rivals.ids, "--measure", "mean", "--format", "markdown").stdout

    assert "worse in 1 (Lao)" in shown
    marks = {line.split()[0]: line.split()[-1] for line in shown.splitlines() if line.strip()}
    assert (marks["km"], marks["lo"]) == ("▲", "▼")
    assert exported.startswith("| Language | base | next |")
    assert "Mean sentence score (BLEU)" in exported
