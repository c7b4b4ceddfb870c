"""What a report is made of."""

from dataclasses import dataclass

import plotly.graph_objects as go

from eegsight.figures.tables import Table


@dataclass(frozen=True)
class Exhibit:
    """One figure or table. `plate_figure` makes a figure of pictures.

    `name` names its files. `aid` says how to read it, before a table's own aid. `mark` is written
    into its files after the origin of the EEG, or in its place if the exhibit is `published`.
    """

    name: str
    title: str
    aid: str
    content: go.Figure | Table
    mark: str = ""
    published: bool = False

    @property
    def caption(self) -> str:
        return f"{self.aid} {self.content.aid if isinstance(self.content, Table) else ''}".strip()
