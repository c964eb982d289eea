import re
from statistics import NormalDist

import numpy as np
import pytest

from tests.score_tables import by_class, gaussian_trials
from voxfuse.evaluation.metrics import cllr, eer, min_cllr
from voxfuse.reports.score_plots import ScorePlots
from voxfuse.reports.score_report import write_score_report

TABLE = gaussian_trials({"log10_lr": 2, "<b>x</b>": 1, r"_$\oops$": 1})
CASE = TABLE.columns["log10_lr"], TABLE.is_target


def lines(title):
    (axes,) = ScorePlots(TABLE, "log10_lr", "10").figure(title).axes
    return {line.get_label().strip(): line.get_data() for line in axes.lines}


def test_the_report_stands_alone_and_keeps_names_as_text(tmp_path):
    write_score_report(tmp_path / "r.html", TABLE, title="<script>", facts={"System": "<i>"})
    page = (tmp_path / "r.html").read_text()
    assert f"{eer(*CASE):.2%}" in page
    assert "&lt;b&gt;x&lt;/b&gt;" in page
    assert not re.search("<script|<b>|<i>|https?:", page)
    assert re.findall('src="(.{10})', page) == ["data:image"] * 5


def test_the_det_curve_crosses_the_diagonal_at_the_eer():
    x, y = lines("DET")["log10_lr"]
    assert NormalDist().cdf(np.interp(0, y - x, y)) == pytest.approx(eer(*CASE), abs=0.003)


def test_cross_entropy_at_even_odds_is_cllr():
    middles = [np.interp(0, *line) for line in lines("Empirical cross-entropy").values()]
    assert middles == pytest.approx([cllr(*CASE), min_cllr(*CASE), 1], abs=1e-3)


def test_the_tippett_plot_shows_the_misleading_share():
    misleading = (CASE[0][~CASE[1]] >= 0).mean()
    assert np.interp(0, *lines("Tippett plot")["nontarget"]) == pytest.approx(
        100 * misleading, 0.01
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("target", "nontarget"), [(0, 0), (1e6, -1e6)])
def test_tied_and_extreme_scores_can_be_drawn(target, nontarget):
    figure = ScorePlots(by_class([target], [nontarget]), "0", "e").figure()
    assert all(np.isfinite(line.get_xydata()).all() for a in figure.axes for line in a.lines)
