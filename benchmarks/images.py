"""PixCorr and SSIM for five arms of 200 pictures, from files to values."""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.color import rgb2gray
from skimage.metrics import structural_similarity
from torchvision.transforms import functional

from benchmarks.timing import Row, peak_memory, row, timed
from eegsight.data.pictures import PictureSet
from eegsight.image_metrics.scorer import Scorer

N_ARMS, N_PICTURES = 5, 200
METRICS = ("pixcorr", "ssim")


def pixel_metrics() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        originals, arms = _write_pictures(Path(folder))
        with peak_memory() as peak:
            seconds, ours = timed(lambda: Scorer(originals, METRICS).score(arms), 3)
        baseline, theirs = timed(lambda: [usual_loop(originals, arm) for arm in arms])
    error = max(
        float(np.abs(our[metric] - their[metric]).max())
        for our, their in zip(ours, theirs, strict=True)
        for metric in METRICS
    )
    if not error < 1e-5:
        raise AssertionError(f"A picture's values differ by {error:.1e}.")
    name = "a per-picture loop of NumPy and scikit-image"
    return [row("image-metrics", seconds, name, baseline, peak_gb=peak(), largest_error=error)]


def usual_loop(
    originals: PictureSet, reconstructions: PictureSet, protocol: str = "mindeye"
) -> dict[str, np.ndarray]:
    """Both metrics as the field's scripts compute them, one pair of files at a time."""

    def read(path: Path) -> np.ndarray:
        with Image.open(path) as stored:
            picture = stored.convert("RGB")
        if protocol == "perceptogram":
            return np.asarray(picture.resize((512, 512))) / 255
        pixels = functional.to_tensor(picture.resize((256, 256)))
        return functional.resize(pixels, [425, 425]).permute(1, 2, 0).numpy()

    pixcorr, ssim = [], []
    for original, reconstruction in zip(originals.ids, reconstructions.ids, strict=True):
        x, y = read(originals.folder / original), read(reconstructions.folder / reconstruction)
        pixcorr.append(np.corrcoef(x.ravel(), y.ravel())[0, 1])
        ssim.append(
            structural_similarity(
                rgb2gray(x),
                rgb2gray(y),
                gaussian_weights=True,
                sigma=1.5,
                use_sample_covariance=False,
                data_range=1.0,
            )
        )
    return {"pixcorr": np.array(pixcorr), "ssim": np.array(ssim)}


def _write_pictures(folder: Path) -> tuple[PictureSet, list[PictureSet]]:
    """Originals as THINGS has them, 500 px JPEG; reconstructions as 256 px PNG."""
    rng = np.random.default_rng(0)
    scenes = rng.integers(256, size=(N_PICTURES, 20, 20, 3))

    def write(name: str, side: int, noise: float) -> PictureSet:
        ids = tuple(name.format(number) for number in range(N_PICTURES))
        for picture, scene in zip(ids, scenes, strict=True):
            pixels = rng.normal(scene, noise).clip(0, 255).astype(np.uint8)
            Image.fromarray(pixels).resize((side, side)).save(folder / picture, compress_level=1)
        return PictureSet(folder, ids)

    arms = [write(f"arm-{arm}-{{}}.png", 256, 30 * (arm + 1)) for arm in range(N_ARMS)]
    return write("original-{}.jpg", 500, 0), arms
