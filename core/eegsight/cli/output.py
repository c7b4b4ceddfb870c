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
        tables[row["method"], row.get("sweep"), row["gallery"], row.get("decoder")].append(row)
    for own in tables.values():
        _show_method(own, means_only)


def _show_method(rows: list[dict[str, Any]], means_only: bool) -> None:
    first = rows[0]
    values: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    chance = {}
    for row in rows:
        smaller = f"{row['n_way']}-way" if row["n_way"] != first["n_way"] else None
        line = row.get("cell", row["arm"])
        column = " ".join(filter(None, (smaller, row["metric"], row["control"])))
        values[line][row["subject"]][column] = row["value"]
        chance[column] = row["chance"]

    table = _table(first.get("sweep", "arm").capitalize(), "Participant", *chance)
    for arm, subjects in values.items():
        columns = next(iter(subjects.values()))
        lines = {} if means_only and len(subjects) > 1 else dict(subjects)
        if len(subjects) > 1:
            means = {
                column: fmean(s[column] for s in subjects.values() if column in s)
                for column in columns
            }
            lines[f"mean of {len(subjects)}"] = means
        for subject, cells in lines.items():
            table.add_row(arm, subject, *(f"{cells[c]:.3f}" if c in cells else "" for c in chance))
    table.add_row(
        "chance", "", *("" if c is None else f"{c:.3f}" for c in chance.values()), style="dim"
    )
    decoder = f"; pictures by {first['decoder']}" if first.get("decoder") else ""
    averaged = f", {first['repetitions']} repetitions averaged" if first["repetitions"] else ""
    console.print(
        f"{first['method']}: {first['origin']} data, {first['protocol']}, "
        f"{first['n_way']} {first['gallery']}{averaged}{decoder}",
        table,
    )


def _table(*headers: str) -> Table:
    table = Table(box=box.SIMPLE_HEAD)
    for header in headers:
        table.add_column(header, overflow="fold")
    return table
