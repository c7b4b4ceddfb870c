"""Pictures from latents that a stored model has just predicted."""

import io
from collections.abc import Iterator, Mapping

import numpy as np
from PIL import Image

from eegsight.decode.decoders import Decoder, Placement, usable_decoders
from eegsight.decode.nearest import nearest_training_rows
from eegsight.decode.preview import Previewer
from eegsight.decode.rescaling import rescaler
from eegsight.decode.stored import spaces_read
from eegsight.errors import EEGSightError, listing
from eegsight.study.reader import Result


def available(result: Result, latents: Mapping[str, np.ndarray]) -> list[str]:
    """The decoders for these latents; those that need no PyTorch come first."""
    found = ["preview"] * ("vae" in latents and "preview/weight" in result.targets("vae").arrays)
    found += ["nearest"] * ("train" in result.targets("clip").arrays and bool(result.study.train))
    return found + [name for name in usable_decoders(result) if name != "vae" or name in latents]


def reconstruct(
    result: Result,
    latents: Mapping[str, np.ndarray],
    repetitions: np.ndarray,
    decoder: str | None,
    model: str | None,
    device: str,
) -> tuple[str, Iterator[Image.Image]]:
    """Each row is rescaled for its own number of `repetitions`."""
    usable, arm = available(result, latents), result.method.main_arm
    if (decoder := decoder or next(iter(usable), "")) not in usable:
        raise EEGSightError(
            f"{result.name} cannot give {decoder or 'a'} reconstruction here; it can give: "
            f"{listing(usable)}. Pictures need linear or tdenet, and with the paper preset, VAE "
            "pictures need --set save_weights=all."
        )
    if decoder == "nearest":
        train = result.study.train
        assert train is not None
        rows = nearest_training_rows(result.targets("clip"), latents["clip"])[:, 0]
        return "Nearest training picture", (Image.open(io.BytesIO(train.pictures[r])) for r in rows)
    counts = repetitions.tolist()
    if decoder == "preview":
        previews = {count: Previewer(result, arm, count) for count in set(counts)}
        pairs = zip(counts, latents["vae"], strict=True)
        return "Linear preview", (previews[count].picture(latent) for count, latent in pairs)
    made = Decoder(
        "vae" if decoder == "vae" else "unclip", result, model, placement=Placement(device)
    )
    inputs = []
    for space in (space for space in spaces_read(result, made.name) if space in latents):
        scale = {count: rescaler(result, arm, space, repetitions=count) for count in set(counts)}
        rescaled = [scale[count](own) for count, own in zip(counts, latents[space], strict=True)]
        inputs.append(np.array(rescaled, np.float32).reshape(-1, *result.targets(space).shape))
    return made.label, made.model(*inputs)
