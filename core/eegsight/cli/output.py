"""Results on standard output, as JSON or as tables."""

import json
from collections import defaultdict
from statistics import fmean
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

console = Console(markup=False, highlight=False, emoji=False)


def show_inspection(found: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(found, indent=1))
        return
    origin = "simulated" if found["simulated"] else "recorded"
    table = _table("Participant", "Electrodes", "Hz", "Seconds", "Training", "Test")
    for subject, sizes in found["participants"].items():
        end = sizes["tmin"] + sizes["n_times"] / sizes["sfreq"]
        table.add_row(
            subject,
            str(len(sizes["channels"])),
            f"{sizes['sfreq']:g}",
            f"{sizes['tmin']:g} to {end:g}",
            *("{conditions} × {repetitions}".format(**sizes[split]) for split in ("train", "test")),
        )
    console.print(
        f"Layout: {found['layout']}, {origin}. Sizes are conditions × repetitions.", table
    )
    console.print("Electrodes:", " ".join(found["channels"]))
    console.print("Pictures:", found["pictures"] or "not found; give them with --images")


def show_scores(rows: list[dict[str, Any]], as_json: bool, means_only: bool = False) -> None:
    if as_json:
        print(json.dumps(rows, indent=1))
        return
    if not rows:
        console.print("This study has no results yet. Run its command again to continue.")
    tables = defaultdict(list)
    for row in rows:
        kind = row.get("decoder"), row.get("image_protocol")
        tables[row["method"], row.get("sweep"), row["gallery"], kind].append(row)
    for own in tables.values():
        _show_table(own, means_only)


def _show_table(rows: list[dict[str, Any]], means_only: bool) -> None:
    """A line for each arm or cell, variation and participant; a column for each metric."""
    first = rows[0]
    headline = {(row["arm"], row["subject"]): row["repetitions"] for row in reversed(rows)}
    lines: dict[tuple[str, str], dict[str, dict[str, float]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    chance: dict[str, float | None] = {}
    for row in rows:
        fewer = row["repetitions"] != headline[row["arm"], row["subject"]]
        variation = row["control"] or f"{row['repetitions']} averaged" * fewer
        variation = variation or f"{row['n_way']}-way" * (row["n_way"] != first["n_way"])
        name = row.get("cell", row["arm"])
        lines[name, variation][row["subject"]][row["metric"]] = row["value"]
        if row.get("p") is not None:
            lines[name, "its p"][row["subject"]][row["metric"]] = row["p"]
        chance.setdefault(row["metric"], row["chance"])

    table = _table(first.get("sweep", "arm").capitalize(), "Participant", *chance)
    for (name, variation), subjects in lines.items():
        shown = {} if means_only and len(subjects) > 1 else dict(subjects)
        if len(subjects) > 1 and variation != "its p":
            shared = (m for m in chance if all(m in own for own in subjects.values()))
            shown[f"mean of {len(subjects)}"] = {
                m: fmean(s[m] for s in subjects.values()) for m in shared
            }
        for subject, cells in shown.items():
            label = f"{name}, {variation}" if variation else name
            table.add_row(
                label, subject, *(f"{cells[m]:.3f}" if m in cells else "" for m in chance)
            )
    table.add_row(
        "chance", "", *("" if c is None else f"{c:.3f}" for c in chance.values()), style="dim"
    )
    console.print(_title(rows), soft_wrap=True)
    console.print(table)


def _title(rows: list[dict[str, Any]]) -> str:
    from eegsight.analysis.scores import Scoring
    from eegsight.decode.rescaling import BATCH_CAVEAT

    first = rows[0]
    parts = [f"{first['origin']} data", first["protocol"], f"{first['n_way']} {first['gallery']}"]
    parts += [f"{first['repetitions']} repetitions"] * bool(first["repetitions"])
    parts += (
        [Scoring(first["decoder"], first["image_protocol"]).label] if first.get("decoder") else []
    )
    parts += ["on compressed copies"] * any(row.get("from_copies") for row in rows)
    parts += [BATCH_CAVEAT] * bool(first.get("batch_rescaled"))
    return f"{first['method']}: {', '.join(parts)}"


def show_prediction(rows: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print(json.dumps(rows, indent=1))
        return
    table = _table("Query", "Rank", "Concept", "Cosine", "Picture")
    for row in rows:
        query = f"{row['query']} ({row['repetitions']} averaged)" if row["rank"] == 1 else ""
        table.add_row(
            query, str(row["rank"]), row["concept"], f"{row['score']:.3f}", row["picture"]
        )
    first = rows[0]
    console.print(
        f"Among {first['n_way']} pictures, by a model fitted on {first['model_origin']} EEG", table
    )


def _table(*headers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for header in headers:
        table.add_column(header, overflow="fold")
    return table
