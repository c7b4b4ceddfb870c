"""Image metrics on standard output."""

from collections import defaultdict
from statistics import fmean
from typing import Any

from rich import box
from rich.table import Table

from eegsight.cli.output import console


def show_image_scores(rows: list[dict[str, Any]], means_only: bool = False) -> None:
    """One table per method, decoder and protocol, from the rows of `score` with a decoder."""
    groups = defaultdict(list)
    for row in (row for row in rows if row["decoder"]):
        groups[row["method"], row["decoder"], row["image_protocol"]].append(row)
    for group in groups.values():
        _show_group(group, means_only)


def _show_group(rows: list[dict[str, Any]], means_only: bool) -> None:
    from eegsight.analysis.scores import METRIC_LABELS, Scoring
    from eegsight.decode.rescaling import BATCH_CAVEAT

    first, metrics = rows[0], [m for m in METRIC_LABELS if any(r["metric"] == m for r in rows)]
    table = Table(
        "Arm", "Participant", *map(METRIC_LABELS.__getitem__, metrics), box=box.SIMPLE_HEAD
    )
    for column in table.columns:
        column.overflow = "fold"
    for arm in dict.fromkeys(row["arm"] for row in rows):
        own = [row for row in rows if row["arm"] == arm]
        lines = {s: [r for r in own if r["subject"] == s] for s in (r["subject"] for r in own)}
        if (count := len(lines)) > 1:
            lines = ({} if means_only else lines) | {f"mean of {count}": own}
        for name, line in lines.items():
            needed = len({row["subject"] for row in line})
            cells = ([row["value"] for row in line if row["metric"] == m] for m in metrics)
            table.add_row(
                arm, name, *(f"{fmean(c):.3f}" if len(c) == needed else "–" for c in cells)
            )
    title = f"{first['method']}: {first['origin']} data, "
    title += Scoring(first["decoder"], first["image_protocol"]).label
    title += ", on compressed copies" * any(row["from_copies"] for row in rows)
    console.print(f"{title}; {BATCH_CAVEAT}" if first["batch_rescaled"] else title, table)
