import csv
import io
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from eegsight.analysis.ablation import by_metric
from eegsight.analysis.scores import Measure
from eegsight.figures.score_tables import Standings
from eegsight.figures.tables import Table
from eegsight.names import file_name


def cells(table):
    return list(csv.reader(io.StringIO(table.csv("Simulated EEG.").decode("utf-8-sig"))))


@pytest.mark.parametrize(
    "name", ["=1+1", "+ semantic", "-2", "@SUM(A1)", "\t=1", "007", "1e5", "MAR1", "true"]
)
def test_a_name_stays_text_in_a_spreadsheet_and_a_number_a_number(name):
    head, row = cells(Table([name, "x"], [[name, -0.25]]))
    assert row == [f"'{name.strip()}", "-0.25", "Simulated EEG."] and head[0] == row[0]


def test_plain_names_are_left_alone():
    assert cells(Table([], [['sub-01, "α"', "=A1"]])) == [['sub-01, "α"', "'=A1", "Simulated EEG."]]


def test_a_name_stays_text_in_latex_and_html():
    table = Table(["Arm", "SwAV ↓"], [[r"[a]_b & 5% \input{x} <i>", "1 ± 2\n[0, 3]"]])
    text = table.latex("$1 #2").decode()
    assert r"{[}a{]}\_b \& 5\% \textbackslash{}input\{x\} \textless{}i\textgreater{} & " in text
    assert r"\caption{\$1 \#2}" in text and text.isascii()
    assert "<i>" not in table.html()


@given(st.text(), st.text())
def test_file_names_are_safe_and_distinct(one, other):
    assert re.fullmatch(r"[\w+][\w+-]*", file_name(one))
    assert (file_name(one) == file_name(other)) == (one == other)


def test_table_3_reproduces_the_papers_summary():
    pixcorr = [0.2260, 0.2488, 0.2564, 0.2420, 0.2499, 0.2621, 0.2489, 0.2786, 0.2609, 0.2571]
    found = {
        f"sub-{n:02d}": {"pixcorr": Measure(np.full(2, v), None)} for n, v in enumerate(pixcorr)
    }
    standings = Standings(
        "Arm", by_metric({"full": found}, "anchor"), {"full": "Ours"}, "anchor", ""
    )
    assert [row[1] for row in standings.participants("full").rows[10:13]] == [
        "0.253",
        "0.014",
        "[0.243, 0.263]",
    ]
    assert standings.summary().rows[0] == ["Ours", 10, "0.253 ± 0.014\n[0.243, 0.263]"]


def test_tests_pair_shared_participants_and_count_equal_arms_once():
    base, better, noisy = np.random.default_rng(0).normal([[[0]], [[2]], [[0.3]]], 1, (3, 9, 5))
    arms = {"anchor": base, "same": base, "better": better, "twin": better, "fewer": noisy}
    found = {
        arm: {
            str(n): {"ssim": Measure(v, None)}
            for n, v in enumerate(values)
            if arm != "fewer" or n > 1
        }
        for arm, values in arms.items()
    }
    ssim = by_metric(found, "anchor")["ssim"]
    gaps = (better - base).mean(axis=1), (noisy - base)[2:].mean(axis=1)
    low, high = (stats.wilcoxon(gap).pvalue for gap in gaps)
    assert 2 * low < high and ssim.same == {"anchor", "same"}
    expected = {"better": 2 * low, "twin": 2 * low, "fewer": high}
    assert {arm: d.p for arm, d in ssim.differences.items()} == pytest.approx(expected)
    assert ssim.differences["fewer"].mean == pytest.approx(gaps[1].mean())
