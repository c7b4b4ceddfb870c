import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from PIL import ExifTags, Image

from benchmarks.images import usual_loop
from eegsight.data.pictures import PictureSet
from eegsight.errors import EEGSightError
from eegsight.image_metrics import pixels
from eegsight.image_metrics.catalogue import METRICS, PROTOCOLS
from eegsight.image_metrics.comparing import compare_images
from eegsight.image_metrics.scorer import Scorer

PIXELS = ("pixcorr", "ssim")


def compare(folder, original, reconstruction, name="0.png", protocol="mindeye", **saving):
    for side in ("originals", "reconstructions"):
        (folder / side).mkdir()
    original.save(folder / "originals/picture.png")
    reconstruction.save(folder / "reconstructions" / name, **saving)
    return compare_images(
        folder / "reconstructions", folder / "originals", metrics=PIXELS, protocol=protocol
    ).values


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_values_equal_numpy_and_scikit_image(sets, protocol):
    originals, *arms = sets
    for arm, scores in zip(arms, Scorer(originals, PIXELS, protocol).score(arms), strict=True):
        assert list(scores) == list(PIXELS)
        for metric, expected in usual_loop(originals, arm, protocol).items():
            np.testing.assert_allclose(scores[metric], expected, atol=2e-6)


def test_published_reconstructions_get_their_published_scores(reference_data):
    result = compare_images(
        reference_data / "published-reconstructions/images",
        reference_data / "things/test_images",
        metrics=PIXELS,
    )
    assert {name: round(value, 6) for name, value in result.values.items()} == {
        "pixcorr": 0.166763,
        "ssim": 0.381424,
    }


@pytest.mark.parametrize("kind", ["L", "RGBA", "CMYK", "rotated"])
def test_the_same_picture_stored_another_way_scores_one(tmp_path, kind):
    original = Image.fromarray(np.random.default_rng(0).integers(256, size=(20, 30), dtype="u1"))
    if kind == "rotated":
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = 6
        values = compare(tmp_path, original, original.rotate(90, expand=True), exif=exif)
    else:
        values = compare(tmp_path, original, original.convert(kind), "0.tiff")
    assert values == pytest.approx({"pixcorr": 1, "ssim": 1}, abs=1e-6)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_blank_pictures_have_no_correlation_and_an_exact_ssim(tmp_path, protocol):
    dark, light = Image.new("L", (9, 9), 77), Image.new("L", (9, 9), 253)
    ssim = (2 * 77 * 253 + 2.55**2) / (77**2 + 253**2 + 2.55**2)
    values = compare(tmp_path, dark, light, protocol=protocol)
    assert values == {"pixcorr": 0, "ssim": pytest.approx(ssim, abs=1e-6)}


def test_memory_does_not_grow_with_the_pictures(sets, monkeypatch):
    def peak(repeats):
        pictures = PictureSet(sets[2].folder, sets[2].ids * repeats)
        tracemalloc.start()
        try:
            Scorer(pictures, PIXELS).score([pictures] * 2)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    monkeypatch.setattr(pixels, "_MAX_THREADS", 1)
    assert peak(8) < 1.1 * peak(1)


def test_without_pytorch_the_pixel_metrics_work_and_the_rest_say_why_not(sets):
    script = """
import json, sys
sys.modules["torch"] = None
from eegsight.image_metrics.comparing import compare_images
print(json.dumps(vars(compare_images(*sys.argv[1:]))))
"""
    output = subprocess.check_output([sys.executable, "-c", script, sets[1].folder, sets[0].folder])
    result = json.loads(output)
    assert [*result["values"], *result["missing"]] == list(METRICS)
    assert list(result["values"]) == list(PIXELS)
    assert all("needs torch" in reason for reason in result["missing"].values())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metrics": ["psnr"]}, "no image metric 'psnr'. Choose from: pixcorr"),
        ({"protocol": "other"}, "Choose from: mindeye, perceptogram"),
        ({"weights": {"ssim": "a.pth"}}, "'ssim'. Choose from: alexnet2"),
        ({"weights": {"alexnet2": "a.pth", "alexnet5": "b.pth"}}, "shares the alexnet network"),
    ],
)
def test_wrong_options_are_refused(sets, options, message):
    with pytest.raises(EEGSightError, match=message):
        Scorer(sets[0], **options)


def test_a_short_set_and_an_unreadable_picture_are_named(sets, tmp_path):
    scorer = Scorer(sets[0], PIXELS)
    with pytest.raises(EEGSightError, match="3 reconstructions for 4 originals"):
        scorer.score([PictureSet(sets[1].folder, sets[1].ids[:3])])
    (tmp_path / "broken.png").write_text("not a picture")
    with pytest.raises(EEGSightError, match=r"broken\.png is unreadable"):
        scorer.score([PictureSet(tmp_path, ("broken.png",) * 4)])
