from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from eegsight.data.pictures import PictureSet
from eegsight.errors import EEGSightError
from eegsight.image_metrics.comparing import compare_images
from eegsight.image_metrics.pairing import pair_pictures

THINGS = "2_wok/wok_1s.jpg 1_ant/ant_2b.jpg"


def pair(folder, originals, files):
    for name in files.split():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()
    return " ".join(pair_pictures(folder, PictureSet(Path(), tuple(originals.split()))).ids)


@pytest.mark.parametrize(
    ("originals", "files"),
    [
        (THINGS, "2_wok/wok_1s.png 1_ant/ant_2b.png"),
        (THINGS, "WOK_1s.PNG ant_2b.webp"),
        (THINGS, "0.png 1.png"),
        (THINGS, "000.png 001.png"),
        (" ".join("abcdefghijk"), " ".join(f"{row}.png" for row in range(11))),
        ("b/x.jpg a/x.jpg", "B/x.png a/x.png"),
        ("x.png x.jpg", "x.png x.jpg"),
        ("caf\u00e9.jpg", "cafe\u0301.png"),
        ("1.jpg 2.jpg 3.jpg", "001.png 002.png 003.png"),
        ("1.jpg 2.jpg 3.jpg", "0.png 1.png 2.png"),
        ("1.jpg 0.jpg", "1.png 0.png"),
    ],
)
def test_files_come_in_the_originals_order(tmp_path, originals, files):
    strays = " .DS_Store ._0.png notes.txt __MACOSX/1.png"
    assert pair(tmp_path, originals, files + strays) == files


@pytest.mark.parametrize(
    ("originals", "files", "message"),
    [
        (THINGS, "wok_1s.png", "lacks a reconstruction of 1_ant/ant_2b.jpg"),
        (THINGS, "0.png", r"lacks a reconstruction of row 1 \(1_ant/ant_2b.jpg\)"),
        (THINGS, "0.png 1.png grid.png", "fit no original: grid.png"),
        (THINGS, "1.png 2.png", "row 0 .* fit no original: 2.png.* from 0.png to 1.png"),
        (THINGS, "wok_1s.png 1.png", "fit no original: 1.png"),
        (THINGS, "0.png 00.png 1.png", "ambiguous: 0.png, 00.png"),
        (THINGS, "wok_1s.png wok_1s.jpg ant_2b.png", "ambiguous: wok_1s.jpg, wok_1s.png"),
        ("a/x.jpg b/x.jpg", "a/x.png x.png", "x.png in .* it fits a/x.jpg, b/x.jpg"),
        ("1.jpg 2.jpg 3.jpg", "1.png 3.png", "lacks a reconstruction of 2.jpg"),
        (THINGS, "notes.txt", "holds no pictures"),
    ],
)
def test_a_missing_extra_or_ambiguous_picture_is_named(tmp_path, originals, files, message):
    with pytest.raises(EEGSightError, match=message):
        pair(tmp_path, originals, files)


def test_pairing_by_id_needs_no_order(tmp_path):
    rng = np.random.default_rng(0)
    for row, name in enumerate(("img_10.png", "img_2.png")):
        picture = Image.fromarray(rng.integers(256, size=(16, 16, 3), dtype=np.uint8))
        for path in (f"originals/{name}", f"named/{name}", f"numbered/{row}.png"):
            (tmp_path / path).parent.mkdir(exist_ok=True)
            picture.save(tmp_path / path)
    found = compare_images(tmp_path / "named", tmp_path / "originals", metrics="pixcorr")
    assert found.values["pixcorr"] == pytest.approx(1)
    with pytest.raises(EEGSightError, match="order of the pictures"):
        compare_images(tmp_path / "numbered", tmp_path / "originals", metrics="pixcorr")
