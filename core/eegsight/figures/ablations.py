"""Arms, α curves and PCC densities (TDE-Net, figures 5 and 7)."""

from collections.abc import Mapping

import numpy as np
import plotly.graph_objects as go
from scipy.stats import gaussian_kde

from eegsight.analysis.ablation import MetricByArm
from eegsight.analysis.fusion import development_curves
from eegsight.analysis.scores import METRIC_LABELS, mean_only_pcc
from eegsight.figures.style import (
    BLUE,
    FAINT,
    ORANGE,
    SPACE_COLOURS,
    finish,
    plain,
    reference_line,
    tint,
)
from eegsight.models.metrics import ALPHAS, pcc
from eegsight.study.reader import Result, Study


def arms_figure(metric: str, by_arm: MetricByArm, labels: Mapping[str, str]) -> go.Figure:
    """Each arm's mean and 95 % interval, over one faint dot per participant."""
    names, estimates = [plain(labels[arm]) for arm in by_arm.means], by_arm.estimates.values()
    means = list(by_arm.means.values())
    figure = go.Figure()
    figure.add_scatter(
        x=np.concatenate(means),
        y=np.repeat(names, [len(each) for each in means]).tolist(),
        mode="markers",
        marker={"color": FAINT, "size": 8},
        name="Participant",
    )
    figure.add_scatter(
        x=[e.mean for e in estimates],
        y=names,
        mode="markers",
        marker={"color": SPACE_COLOURS["vae" if metric == "pcc_vae" else "clip"], "size": 11},
        error_x={
            "array": [e.high - e.mean for e in estimates],
            "arrayminus": [e.mean - e.low for e in estimates],
        },
        name="Mean",
    )
    is_pcc, is_share = metric.startswith("pcc"), metric.startswith("top")
    if by_arm.chance is not None:
        reference_line(figure, "mean only" if is_pcc else "chance", x=by_arm.chance)
    return finish(
        figure,
        110 + 34 * len(names),
        showlegend=False,
        margin={"t": 10},
        xaxis={"title": METRIC_LABELS[metric], "tickformat": ".1~%" if is_share else None},
        yaxis={"type": "category", "range": [len(names) - 0.5, -1]},
    )


def alpha_figure(
    study: Study, method: str, space: str, exploring: float | None = None
) -> go.Figure:
    """Development PCC against α, per participant and on average."""
    curves, colour = development_curves(study, method, space), SPACE_COLOURS[space]
    figure = go.Figure()
    for subject, curve in zip(study.subjects(method), curves, strict=True):
        line = {"color": FAINT, "width": 1}
        figure.add_scatter(x=ALPHAS, y=curve, line=line, name=plain(subject), showlegend=False)
    figure.add_scatter(
        x=ALPHAS[::5],
        y=curves.mean(axis=0)[::5],
        mode="lines+markers",
        line_color=colour,
        name="Mean",
    )
    frozen = study.manifest.methods[method].fusion[space].alpha
    reference_line(figure, f"frozen {frozen:.2f}", colour, left=frozen > 0.7, x=frozen)
    if exploring is not None:
        y = np.interp(exploring, ALPHAS, curves.mean(axis=0))
        marker = {"color": ORANGE, "size": 12}
        figure.add_scatter(
            x=[exploring], y=[y], mode="markers", marker=marker, name="Exploratory α"
        )
    mean_only = study.results(method)[0].arrays[f"development/{space}/mean_only"]
    reference_line(figure, "mean only", y=float(mean_only))
    return finish(
        figure,
        xaxis_title=f"α {space.upper()}: the anchor's weight",
        yaxis_title=f"Development {space.upper()} PCC",
    )


def density_figure(result: Result, space: str, alpha: float | None = None) -> go.Figure:
    """Gaussian densities (Scott's bandwidth) of per-picture PCC, for the anchor and the method."""
    arms = [
        arm
        for arm in dict.fromkeys(("anchor", result.method.main_arm))
        if arm in result.method.arms
    ]
    values = {arm: pcc(result.products(space), result.weights(arm, space, alpha)) for arm in arms}
    everything = np.concatenate(list(values.values()))
    margin = everything.std()
    grid = np.linspace(max(-1, everything.min() - margin), min(1, everything.max() + margin), 200)
    figure = go.Figure()
    for (arm, scores), colour in zip(reversed(values.items()), (BLUE, ORANGE), strict=False):
        name = f"{plain(result.method.arms[arm].label)}: mean {scores.mean():.3f}"
        if np.ptp(scores) > 1e-9:
            density = gaussian_kde(scores)(grid)
            area = {"fill": "tozeroy", "fillcolor": tint(colour)}
            figure.add_scatter(x=grid, y=density, line_color=colour, name=name, **area)
        reference_line(figure, "", colour, x=scores.mean())
    if (level := mean_only_pcc(result, space)) is not None:
        reference_line(figure, "mean only", left=True, x=level)
    if len(arms) == 2:
        gain = values[arms[1]].mean() - values[arms[0]].mean()
        corner = {"xref": "paper", "yref": "paper", "x": 1, "y": 1}
        figure.add_annotation(text=f"difference {gain:+.3f}", showarrow=False, **corner)
    return finish(
        figure,
        showlegend=True,
        xaxis_title=f"{space.upper()} PCC per test picture",
        yaxis={"title": "Density", "rangemode": "tozero"},
    )
