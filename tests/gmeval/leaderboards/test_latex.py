import re
import shutil
import subprocess

import pytest

from gmeval import METRICS, Protocol
from gmeval.leaderboards.costs import COST_COLUMNS
from gmeval.leaderboards.table import Leaderboard
from gmeval.metrics import DEFAULT_METRICS
from tests.gmeval.support import SPECIAL_NAME

# Without graphicx nothing is scaled, so this measures the natural width.
DOCUMENT = r"""\documentclass{article}\usepackage{booktabs}%s\setlength{\textwidth}{6.875in}
\begin{document}\sbox2{\input{table}\unskip}\typeout{width=\the\wd2}\end{document}"""


def create_leaderboard(metrics, method="lutwithgrid", **cells):
    row = {"method": method, "images": 9, "groups": 9, "interval_low": 30, "interval_high": 31, **cells}
    row |= {name: 0.9 if "sim" in name else 30 for name in metrics} | dict.fromkeys(COST_COLUMNS, 12345)
    row |= {"not_significant": list(metrics), "budget": "5 min (12345 steps)"}
    row |= {f"{name}_std": 0.1 for name in metrics if "seeds" in cells}
    rows = [row | {"dataset": dataset} for dataset in ("day", "night")]
    return Leaderboard(rows, metrics, "psnr_pq", Protocol().to_columns())


def test_default_metrics_fit_in_one_block():
    latex = create_leaderboard(DEFAULT_METRICS, "gmlut-no-modulation").to_latex()
    assert latex.count(r"\toprule") == 2  # the scores, and the costs


def test_wide_table_keeps_every_score_and_lists_costs_once():
    latex = create_leaderboard(tuple(METRICS), seeds=3).to_latex()
    assert latex.count(r"$\pm$") == 2 * len(METRICS)
    assert latex.count("5 min (12345 steps)") == 1


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
@pytest.mark.parametrize(
    ("leaderboard", "preamble"),
    [
        (create_leaderboard(DEFAULT_METRICS), ""),
        (create_leaderboard(tuple(METRICS), seeds=3), ""),
        (create_leaderboard(DEFAULT_METRICS, SPECIAL_NAME * 2), r"\usepackage{graphicx}"),
    ],
)
def test_compiled_table_fits_the_text_width(tmp_path, leaderboard, preamble):
    leaderboard.write(tmp_path / "table.tex")
    (tmp_path / "paper.tex").write_text(DOCUMENT % preamble)
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert 300 < float(re.search(rb"width=([\d.]+)pt", log)[1]) <= 6.875 * 72.27 + 0.1
