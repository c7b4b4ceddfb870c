"""Pictures for predictions, by each way that a study can show them without a model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from eegsight.analysis.retrieval import picture_similarities
from eegsight.data.pictures import to_webp
from eegsight.decode.nearest import nearest_training_rows
from eegsight.decode.preview import SIDE, Previewer
from eegsight.decode.stored import stored_decodes
from eegsight.study.reader import Result

Rows = Sequence[int]


@dataclass(frozen=True)
class Renderer:
    """`render` gives WebP pictures for an arm, test rows and α (None for the frozen one)."""

    label: str
    space: str
    explanation: str
    render: Callable[[Result, str, Rows, float | None], list[bytes]]
    follows_alpha: bool = True


def _vae_decodes(result: Result, arm: str, rows: Rows, alpha: float | None) -> list[bytes]:
    decodes = stored_decodes(result, arm)
    assert decodes is not None
    return [decodes[row] for row in rows]


def _previews(result: Result, arm: str, rows: Rows, alpha: float | None) -> list[bytes]:
    latents = (result.latents(arm, "vae", alpha, row) for row in rows)
    return [to_webp(picture, SIDE) for picture in map(Previewer(result, arm).picture, latents)]


def _nearest_training(result: Result, arm: str, rows: Rows, alpha: float | None) -> list[bytes]:
    assert result.study.train is not None
    latents = result.latents(arm, "clip", alpha)[list(rows)]
    nearest = nearest_training_rows(result.targets("clip"), latents)[:, 0]
    return [result.study.train.thumbnails[row] for row in nearest]


def _best_test(result: Result, arm: str, rows: Rows, alpha: float | None) -> list[bytes]:
    latents = result.latents(arm, "clip", alpha)[list(rows)]
    best = picture_similarities(result, latents).argmax(axis=1)
    return [result.study.test.pictures[row] for row in best]


VAE_DECODE = Renderer(
    "VAE decode",
    "vae",
    "The VAE's decoder applied to the predicted VAE latent: layout and colour, without any use "
    "of the CLIP latent.",
    _vae_decodes,
    follows_alpha=False,
)
PREVIEW = Renderer(
    "Linear preview",
    "vae",
    "A linear approximation of the VAE's decoder, applied to the predicted VAE latent.",
    _previews,
)
NEAREST_TRAINING = Renderer(
    "Nearest training picture",
    "clip",
    "The training picture whose CLIP latent is nearest the prediction. It is looked up, not "
    "generated.",
    _nearest_training,
)
BEST_TEST = Renderer(
    "Best-matching test picture",
    "clip",
    "The test picture that the prediction ranks first. It is looked up, not generated.",
    _best_test,
)


def renderers(results: Sequence[Result]) -> Mapping[str, Renderer]:
    """Those that work for every arm of these results, by label."""
    first = results[0]
    has_vae = "vae" in first.method.spaces
    available = {
        VAE_DECODE: has_vae
        and all(stored_decodes(r, arm) for r in results for arm in r.method.arms),
        NEAREST_TRAINING: first.targets("clip").train_directions is not None,
        PREVIEW: has_vae,
        BEST_TEST: True,
    }
    return {renderer.label: renderer for renderer, usable in available.items() if usable}


def distinct_arms(result: Result, renderer: Renderer) -> dict[str, str]:
    """One arm for each different picture, labelled with all the arms that share it."""
    sharing: dict[tuple[str, ...], list[str]] = {}
    for name, arm in result.method.arms.items():
        sharing.setdefault(tuple(arm.streams[renderer.space]), []).append(name)
    labels = {name: arm.label for name, arm in result.method.arms.items()}
    return {arms[0]: ", ".join(labels[arm] for arm in arms) for arms in sharing.values()}
