"""EEG over time (TDE-Net, figures 2 and 6 and supplement 3)."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go

from eegsight.analysis.evoked import Evoked, patterns_by_category
from eegsight.analysis.scores import mean_only_pcc, measures
from eegsight.figures.style import (
    BLUE,
    DIVERGING,
    FAINT,
    GREY,
    ORANGE,
    SPACE_COLOURS,
    finish,
    plain,
    reference_line,
)
from eegsight.study.reader import Result

TIME_AXIS = "Time from picture onset (ms)"
SHOWN_MS, ONSET_EVERY_MS = 100, 200  # THINGS-EEG2's presentation.


def timing_figure(evoked: Evoked, window: tuple[float, float]) -> go.Figure:
    """The stored epoch and the method's window, under THINGS-EEG2's picture sequence."""
    start, stop = 1000 * evoked.times[0], 1000 * (2 * evoked.times[-1] - evoked.times[-2])
    first = np.ceil(round(start) / ONSET_EVERY_MS) * ONSET_EVERY_MS
    onsets = np.arange(first, stop - 1, ONSET_EVERY_MS)
    bars = [
        *(
            ("Pictures", onset, onset + SHOWN_MS, ORANGE if onset == 0 else FAINT)
            for onset in onsets
        ),
        ("Epoch", start, stop, GREY),
        ("Decoded window", 1000 * window[0], 1000 * window[1], BLUE),
    ]
    names, starts, stops, colours = zip(*bars, strict=True)
    trace = go.Bar(
        y=names,
        base=starts,
        x=np.subtract(stops, starts),
        orientation="h",
        marker_color=colours,
        hoverinfo="skip",
        width=0.5,
    )
    return finish(go.Figure(trace), 260, xaxis_title=TIME_AXIS, yaxis_autorange="reversed")


def butterfly_figure(
    evoked: Evoked, response: np.ndarray, used: Sequence[str], moment: float
) -> go.Figure:
    """One line per electrode of `response` (channels, times), with `moment` (s) marked."""
    figure, times = go.Figure(), np.append(1000 * evoked.times, np.nan)  # NaN ends a line.
    for colour, is_used in ((FAINT, False), (BLUE, True)):
        rows = [row for row, name in enumerate(evoked.channels) if (name in used) == is_used]
        figure.add_scatter(
            x=np.tile(times, len(rows)),
            y=np.pad(response[rows], [(0, 0), (0, 1)], constant_values=np.nan).ravel(),
            text=[plain(evoked.channels[row]) for row in rows for _ in times],
            mode="lines",
            line={"color": colour, "width": 1},
            hovertemplate="%{text}: %{y:.3g}<extra></extra>",
        )
    reference_line(figure, f"{1000 * moment:.0f} ms", ORANGE, x=1000 * moment)
    return finish(
        figure, 460, showlegend=False, xaxis_title=TIME_AXIS, yaxis_title="Amplitude (as stored)"
    )


def patterns_figure(result: Result, evoked: Evoked) -> go.Figure:
    """Pictures by group down, and each electrode's time course across."""
    groups, concepts = patterns_by_category(result, evoked), result.study.test.concepts
    rows, values = (np.concatenate(parts) for parts in zip(*groups.values(), strict=True))
    n_times = len(evoked.times)
    heatmap = go.Heatmap(
        z=values, colorscale=DIVERGING, zmin=-1, zmax=1, colorbar={"thickness": 10, "len": 0.5}
    )
    figure, top = go.Figure(heatmap.update(hovertemplate="%{z:.2f}<extra></extra>")), -0.5
    for group, (members, _) in groups.items():
        figure.add_shape(type="line", xref="paper", x0=0, x1=1, y0=top, y1=top, line_color="#222")
        label = {"bgcolor": "white", "font_color": "#222", "xanchor": "left", "yanchor": "top"}
        figure.add_annotation(text=group, xref="paper", x=0, y=top, showarrow=False, **label)
        top += len(members)
    return finish(
        figure,
        120 + 11 * len(rows),
        xaxis={
            "tickvals": (np.arange(len(evoked.channels)) + 0.5) * n_times,
            "ticktext": [plain(name) for name in evoked.channels],
            "side": "top",
        },
        yaxis={
            "tickvals": np.arange(len(rows)),
            "ticktext": [plain(concepts[row]) for row in rows],
            "tickfont_size": 9,
            "autorange": "reversed",
        },
    )


def windows_figure(result: Result, space: str) -> go.Figure:
    """The anchor's test PCC as its window grows."""
    figure = go.Figure()
    figure.add_scatter(
        x=1000 * result.arrays["windows/end"],
        y=result.arrays[f"windows/{space}"].mean(axis=1),
        mode="lines+markers",
        line_color=SPACE_COLOURS[space],
        name="Linear anchor",
    )
    if "baseline" in result.method.arms:
        level = measures(result, "baseline")[f"pcc_{space}"].values.mean()
        reference_line(figure, "semantic stream alone", SPACE_COLOURS[space], y=level)
    if (mean_only := mean_only_pcc(result, space)) is not None:
        reference_line(figure, "mean only", y=mean_only)
    return finish(
        figure, xaxis_title="End of the window (ms)", yaxis_title=f"Test {space.upper()} PCC"
    )
