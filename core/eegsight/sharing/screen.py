"""What the Gradio app shows, without Gradio."""

import json
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import load_file

from eegsight.analysis.fusion import ranks_by_alpha, scores_by_alpha
from eegsight.cache import Arrays, to_bytes
from eegsight.data.pictures import open_picture
from eegsight.decode.decoders import Decoder, Job, Placement, usable_decoders
from eegsight.decode.nearest import best_columns
from eegsight.decode.preview import Previewer, has_preview
from eegsight.decode.stored import spaces_read
from eegsight.figures.lab import N_NEAREST
from eegsight.models.metrics import ALPHAS, unit_rows
from eegsight.progress import log
from eegsight.sharing.servers import STUDY
from eegsight.study.decodes import DecoderName
from eegsight.study.reader import Result, Study

RANKINGS, TEXTS = "rankings.safetensors", "texts.json"
SHOWN_SIDE = 768


def write_screen(study: Study, method: str, out: Path, title: str, credit: str) -> None:
    """Rankings at every α are stored, as the export may lack the true latents that give them."""
    arrays: Arrays = {}
    for number, result in enumerate(study.results(method)):
        targets = result.targets("clip")
        scores = scores_by_alpha(result, unit_rows(targets.test, targets.mean))
        matches = np.array([best_columns(own, N_NEAREST) for own in scores])
        arrays |= {f"{number}/ranks": ranks_by_alpha(result), f"{number}/matches": matches}
    small = np.min_scalar_type(len(study.test))
    (out / RANKINGS).write_bytes(to_bytes({name: a.astype(small) for name, a in arrays.items()}))
    (out / TEXTS).write_text(json.dumps({"title": title, "credit": credit}))
    _choose_decoder(study.results(method)[0], None)  # Warns now, and not only in the Space's log.


def _choose_decoder(result: Result, model: str | None) -> DecoderName | None:
    name = next(iter(usable_decoders(result)), None)
    if name and model is None:
        space = result.targets(spaces_read(result, name)[0]).space
        if space.weights:
            log.warning(
                "The targets came from a local folder named %s. The Gradio app offers Generate "
                "only if EEGSIGHT_MODEL is that model's hub id or folder.",
                space.model,
            )
            return None
    return name


class Screen:
    """A Gradio export's one method. Participants go by number, and `alphas` by space.

    `model` is a hub id or folder to stand for the model that made the targets.
    """

    def __init__(self, folder: Path, model: str | None = None, offload: bool | None = None) -> None:
        self.study = Study(folder / STUDY)
        self.results = self.study.results(self.study.methods[0])
        self.texts: dict[str, str] = json.loads((folder / TEXTS).read_bytes())
        self._rankings, first = load_file(folder / RANKINGS), self.results[0]
        self.frozen = {space: fusion.alpha for space, fusion in first.method.fusion.items()}
        self.decoder_name = _choose_decoder(first, model)
        self._model, self._placement = model, Placement(offload=offload)

    @cached_property
    def decoder(self) -> Decoder:
        assert self.decoder_name is not None
        return Decoder(self.decoder_name, self.results[0], self._model, placement=self._placement)

    def preview(self, participant: int, row: int, alphas: dict[str, float]) -> Image.Image | None:
        result = self.results[participant]
        if not has_preview(result):
            return None
        arm = result.method.main_arm
        return Previewer(result, arm).picture(result.latents(arm, "vae", alphas.get("vae"), row))

    def ranking(
        self, participant: int, row: int, alphas: dict[str, float]
    ) -> tuple[int, list[int]]:
        """The rank of the picture seen, and the rows of the best matches."""
        step = np.abs(ALPHAS - alphas.get("clip", 1)).argmin()
        ranks, matches = (self._rankings[f"{participant}/{kind}"] for kind in ("ranks", "matches"))
        return int(ranks[step, row]), matches[step, row].tolist()

    def kept(self, participant: int, row: int, alphas: dict[str, float]) -> Image.Image | None:
        """The picture with these values, if `generate` has made it for anyone."""
        kept = self._job(participant, alphas).kept
        return None if kept.missing([row]) else open_picture(kept.path(row), SHOWN_SIDE)

    def generate(self, participant: int, row: int, alphas: dict[str, float]) -> None:
        list(self.decoder.render(self._job(participant, alphas), [row]))

    def _job(self, participant: int, alphas: dict[str, float]) -> Job:
        result = self.results[participant]
        return self.decoder.job(result, result.method.main_arm, alphas)
