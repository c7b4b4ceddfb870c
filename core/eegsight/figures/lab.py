"""Everything the Fusion lab shows, worked out for every α so that its script only looks up."""

import base64
from functools import cached_property
from typing import Any

import numpy as np
import plotly.graph_objects as go

from eegsight.analysis.fusion import (
    development_curves,
    pcc_by_alpha,
    ranks_by_alpha,
    scores_by_alpha,
)
from eegsight.analysis.scores import METRIC_LABELS, mean_only_pcc, pcc_spaces
from eegsight.decode.nearest import best_columns
from eegsight.decode.preview import Previewer, has_preview
from eegsight.figures.style import GREEN, GREY, SPACE_COLOURS, data_url, finish
from eegsight.models.metrics import ALPHAS, unit_rows
from eegsight.study.reader import Gallery, Result

N_NEAREST = 5


class Lab:
    """One participant's scores at every α. `frame` adds what belongs to one picture."""

    def __init__(self, result: Result) -> None:
        self.result = result
        self.pccs = {space: pcc_by_alpha(result, space) for space in pcc_spaces(result)}
        self.ranks = ranks_by_alpha(result)
        self.curves = {space: self._curves(space) for space in pcc_spaces(result)}

    def frame(self, row: int) -> dict[str, Any]:
        """JSON for `assets/lab.js`. Every list over α has one entry per hundredth."""
        study, targets = self.result.study, self.result.targets("clip")
        spaces: dict[str, dict[str, Any]] = {"clip": {}} | {
            space: curves | {"picturePcc": _rounded(self.pccs[space][:, row])}
            for space, curves in self.curves.items()
        }
        spaces["clip"] |= {
            "rank": self.ranks[:, row].tolist(),
            "top1": _rounded((self.ranks == 1).mean(axis=1)),
            "matches": self._nearest(study.test, unit_rows(targets.test, targets.mean), row),
        }
        if study.train and targets.train_directions is not None:
            spaces["clip"]["neighbours"] = self._nearest(study.train, targets.train_directions, row)
        if has_preview(self.result):
            spaces["vae"] |= self._previews(row)
        else:
            spaces.pop("vae", None)
        return {
            "row": row,
            "concept": study.test.concepts[row],
            "seen": data_url(study.test.pictures[row]),
            "gallerySize": len(study.test),
            "spaces": spaces,
        }

    def curves_figure(self) -> go.Figure:
        """The test scores that the sliders move along, one panel each. Needs fusion."""
        fusion, panels = self.result.method.fusion, []
        for space in fusion:
            curves = self.curves[space]
            panels.append((space, f"pcc_{space}", curves["testPcc"], curves["meanOnly"]))
        if "clip" in fusion:
            panels.append(("clip", "top1", (self.ranks == 1).mean(axis=1), 1 / self.ranks.shape[1]))
        figure = go.Figure().set_subplots(1, len(panels), horizontal_spacing=0.09)
        for column, (space, metric, values, floor) in enumerate(panels, 1):
            place, colour = {"row": 1, "col": column}, SPACE_COLOURS[space]
            figure.add_scatter(x=ALPHAS, y=values, line_color=colour, **place)
            frozen = {"annotation_text": "frozen", "line": {"color": GREEN, "width": 1}}
            figure.add_vline(fusion[space].alpha, **frozen, **place)
            if floor is not None:
                label = "chance" if metric == "top1" else "mean only"
                line = {"color": GREY, "width": 1, "dash": "dash"}
                figure.add_hline(floor, annotation_text=label, line=line, **place)
            figure.update_xaxes(title=f"α {space.upper()}", **place)
            figure.update_yaxes(title=METRIC_LABELS[metric], **place)
        return finish(figure, 300, width=330 * len(panels), showlegend=False)

    @cached_property
    def previewer(self) -> Previewer:
        return Previewer(self.result, self.result.method.main_arm)

    def _curves(self, space: str) -> dict[str, Any]:
        result = self.result
        curves = {
            "testPcc": _rounded(self.pccs[space].mean(axis=1)),
            "meanOnly": mean_only_pcc(result, space),
        }
        if fusion := result.method.fusion.get(space):
            development = development_curves(result.study, result.name, space).mean(axis=0)
            return curves | {"frozen": fusion.alpha, "developmentPcc": _rounded(development)}
        return curves

    def _nearest(self, gallery: Gallery, directions: np.ndarray, row: int) -> dict[str, Any]:
        rows = best_columns(
            np.array(list(scores_by_alpha(self.result, directions, row))), N_NEAREST
        )
        pictures = {
            str(r): {"image": data_url(gallery.thumbnails[r]), "label": gallery.concepts[r]}
            for r in np.unique(rows)
        }
        return {"rows": rows.tolist(), "pictures": pictures}

    def _previews(self, row: int) -> dict[str, Any]:
        """The previews at α = 0 and 1, unclipped so that every blend of them is exact."""
        result, arm = self.result, self.result.method.main_arm
        ends = np.array([self.previewer(result.latents(arm, "vae", a, row)) for a in (0, 1)])
        pixels = ends.round().clip(-32768, 32767).astype("<i2")
        return {"side": ends.shape[1], "previews": base64.b64encode(pixels.tobytes()).decode()}


def _rounded(values: np.ndarray) -> list[float]:
    return values.round(4).tolist()
