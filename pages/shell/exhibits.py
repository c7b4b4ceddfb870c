"""The report's exhibits, on a page."""

from collections.abc import Collection, Iterable
from itertools import groupby

import streamlit as st

from eegsight.figures.tables import Table
from eegsight.reporting.exhibit import Exhibit
from eegsight.reporting.sweeps import sweeps
from eegsight.study.reader import Result
from pages.shell.widgets import chart, heading, lacking, note, notice, show_table


def show_exhibits(source: Iterable[Exhibit]) -> bool:
    """Figures stand side by side, and tables alone. Returns whether there were any."""
    exhibits = list(source)
    for is_table, group in groupby(exhibits, lambda exhibit: isinstance(exhibit.content, Table)):
        members = list(group)
        abreast = 3 if len(members) == 3 else 2
        for start in range(0, len(members), abreast):
            pair = members[start : start + abreast]
            for exhibit, column in zip(pair, st.columns(len(pair), gap="medium"), strict=True):
                with st.container() if is_table else column:
                    _show(exhibit)
    return bool(exhibits)


def _show(exhibit: Exhibit) -> None:
    heading(f"{exhibit.mark} {exhibit.title}" if exhibit.published else exhibit.title)
    if isinstance(exhibit.content, Table):
        show_table(exhibit.content, exhibit.mark if exhibit.published else None)
        if exhibit.aid:
            note(exhibit.aid)
    else:
        chart(exhibit.content, exhibit.aid, mark=exhibit.mark, key=exhibit.name)


def show_sweep(result: Result, name: str, kinds: Collection[str]) -> None:
    """This method's sweep, or else another's; or the command that adds it."""
    methods = result.study.manifest.methods
    having = [m for m in (result.name, *methods) if set(kinds) & set(methods[m].sweeps)]
    if having:
        own = result if having[0] == result.name else result.study.results(having[0])[0]
        if own is not result:
            notice(f"{result.name} has no {name} sweep. This is that of {own.name}.")
        if show_exhibits(sweeps(own, kinds)):
            return
    quick = " --method linear" * (name in ("windows", "regions", "bands"))
    lacking(
        f"This study has no {name} sweep yet:",
        f"eegsight sweep {name}{quick} --data DIR --out STUDY",
    )
