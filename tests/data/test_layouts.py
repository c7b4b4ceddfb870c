import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image

import eegsight
from eegsight import EEGSightError
from eegsight.data.montage import POSTERIOR, THINGS_EEG2, scalp_positions
from eegsight.data.pictures import open_picture, pictures_in_folder_order
from eegsight.data.stimuli import open_test_stimuli
from tests.helpers import FILES, TIMES, cli, write_recording


def test_inspect_prints_only_json(planted):
    found = json.loads(cli("inspect", planted, "--json").stdout)
    assert found["subjects"] == ["sub-01", "sub-02"]
    assert found["channels"] == list(POSTERIOR)
    assert (found["sfreq"], found["tmin"], found["n_times"]) == (100, -0.2, 100)
    assert found["train"] == {"conditions": 240, "repetitions": 4}
    assert found["test"] == {"conditions": 30, "repetitions": 20}


def test_channels_go_by_name_and_windows_are_half_open(tmp_path):
    data = np.random.default_rng(0).normal(size=(12, 2, 64, 100))
    folder, names = tmp_path / "sub-03__63_channels", [*THINGS_EEG2, "stim"]
    write_recording(folder / FILES["train"], data, names)
    write_recording(folder / FILES["test"], data[:, :, ::-1], names[::-1])
    (participant,) = eegsight.open_dataset(tmp_path, subjects=3).participants
    assert participant.train.channels == THINGS_EEG2
    expected = data[:, :, [names.index("Oz"), names.index("Pz")], 20:50].astype(np.float32)
    for recording in (participant.train, participant.test):
        np.testing.assert_array_equal(recording.read(["OZ", "Pz"], (0, 0.3)).data, expected)
    with pytest.raises(EEGSightError, match="no electrode stim"):
        participant.train.read(["stim"])


def test_times_that_still_list_the_baseline(tmp_path):
    for name in FILES.values():
        write_recording(tmp_path / name, np.zeros((2, 1, 17, 250)), times=np.arange(-50, 250) / 250)
    found = eegsight.inspect(tmp_path)
    assert (found["sfreq"], found["tmin"], found["n_times"]) == (250, 0, 250)


def test_one_participants_folder_finds_the_pictures_beside_it(small):
    assert len(eegsight.open_dataset(small / "sub-01").stimuli.train) == 24


@pytest.mark.parametrize(
    "arguments, cause",
    [
        ({"data": np.zeros((24, 17, 100))}, "shape"),
        ({"channels": POSTERIOR[1:]}, "names 16 channels but stores 17"),
        ({"times": TIMES[:-1]}, "99 times"),
        ({"times": TIMES * 1000}, "cannot be seconds"),
        ({"times": TIMES + 0.1}, "differ in their epoch times"),
        ({"data": np.zeros((23, 2, 17, 100))}, "23 conditions, but .* 24 pictures"),
        ({"eegsight_simulation": {}}, "one is simulated"),
    ],
)
def test_inconsistent_files_are_named(small, arguments, cause):
    write_recording(
        small / "sub-01" / FILES["train"], **{"data": np.zeros((24, 2, 17, 100))} | arguments
    )
    with pytest.raises(EEGSightError, match=f"{FILES['train']}.*{cause}"):
        eegsight.open_dataset(small)


def test_metadata_decides_the_order_and_names_what_is_missing(small):
    stimuli = eegsight.open_dataset(small).stimuli
    metadata = {}
    for split, pictures in (("train", stimuli.train), ("test", stimuli.test)):
        concepts, files = zip(*(p.split("/") for p in pictures.ids[::-1]), strict=True)
        metadata |= {f"{split}_img_concepts": list(concepts), f"{split}_img_files": list(files)}
    np.save(small / "image_metadata.npy", metadata)
    assert eegsight.open_dataset(small).stimuli.test.ids == stimuli.test.ids[::-1]

    path = small / "test_images" / stimuli.test.ids[2]
    shutil.copy(path, path.with_name("extra.png"))
    with pytest.raises(EEGSightError, match=r"does not list.*extra\.png"):
        eegsight.open_dataset(small)
    path.unlink()
    with pytest.raises(EEGSightError, match=f"missing.*{path.name}"):
        eegsight.open_dataset(small)


def test_folder_order(tmp_path):
    for name in ("10.png", "2.PNG", "._2.png", ".DS_Store", "notes.txt"):
        (tmp_path / name).touch()
    assert pictures_in_folder_order(tmp_path).ids == ("2.PNG", "10.png")
    (tmp_path / "a.png").touch()
    with pytest.raises(EEGSightError, match="ambiguous"):
        pictures_in_folder_order(tmp_path)


def test_folder_order_is_that_of_things(reference_data, tmp_path):
    with (reference_data / "things/stimulus-order.csv").open() as file:
        listed = [row["image"] for row in csv.DictReader(file) if row["split"] == "train"]
    for path in (tmp_path / name for name in listed):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    ids = pictures_in_folder_order(tmp_path / "training_images").ids
    assert [f"training_images/{picture}" for picture in ids] == listed

    stimuli = open_test_stimuli(reference_data / "things/test_images")
    assert stimuli.description.categorise(["antelope", "banana", "wok"]) == [
        "animal",
        "food",
        "other",
    ]
    assert not stimuli.description.licence.redistributable


@pytest.mark.parametrize(
    "mode, colour, expected",
    [
        ("L", 90, 90),
        ("RGBA", (0, 0, 0, 0), 255),
        ("CMYK", (0, 0, 0, 255), 0),
        ("I;16", 90 * 257, 90),
    ],
)
def test_pictures_of_any_mode_become_rgb(tmp_path, mode, colour, expected):
    Image.new(mode, (4, 3), colour).save(tmp_path / "p.tiff")
    assert open_picture(tmp_path / "p.tiff").getpixel((0, 0)) == (expected,) * 3


def test_scalp_positions():
    (cz, oz, t7, unknown) = scalp_positions(["CZ", "Oz", "T7", "E101"])
    np.testing.assert_allclose([cz, oz, t7], [(0, 0), (0, -0.8), (-0.8, 0)], atol=0.02)
    assert np.isnan(unknown).all()
