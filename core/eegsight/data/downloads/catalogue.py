"""The public data sets: which files they have, where those are, and under which terms."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from eegsight.data.dataset import participant_name
from eegsight.data.readers.things_eeg2 import DATA_KEY, FILES
from eegsight.data.stimuli import METADATA_FILE, SPLIT_FOLDERS
from eegsight.errors import EEGSightError, check_choice

LICENCE_FILE = "pictures-LICENSE.txt"
_EPOCH_FILES = tuple(FILES.values())
_RAW_FILES = tuple(
    f"ses-{session:02d}/raw_eeg_{split}.npy"
    for session in range(1, 5)
    for split in ("training", "test")
)

# File ids, in the order of the participants.
_OSF_17_CHANNELS = "nb8wr u43p5 fy4n6 py8jz 2cn7v bd83f mw8hr n9bzm fv6jz 8fyu9"
_OSF_63_CHANNELS = "7gxvj ycfq3 eqjbv y3ghr 2we8r 3c7hm k3xm7 hr3p5 jgh8q d6pmy"
_FIGSHARE_RAW = (
    "33244238 33247340 33247355 33247361 33247376 34404491 33247622 33247652 38916017 33247694"
)
# Revisions are pinned, so that files fetched on different days belong together.
_ATM_RELEASE = (
    "/datasets/LidongYang/EEG_Image_decode/resolve/dbe34bb2407164f70883c661c76664f0d596e522"
)
_MEG_VERSIONS = {
    "sample_attributes_P1.csv": "w8BUbZcwHpY.6GxyOjtFSmTnc52bhBLs",
    "preprocessed_P1-epo-1.fif": "VEFpBYggusLPxNIKlN21eEtrjpo4DcBP",
    "preprocessed_P1-epo-2.fif": "hVx8E4e0xIymnQ3nHKFnNAhQHsr7jKlQ",
    "preprocessed_P1-epo-3.fif": "1jVDhw2KOJz7b_6ApO2a9J4vy_8jqqhn",
    "preprocessed_P1-epo.fif": "_KO81vnVItjzcxrR91AFeHh8sA7YiuB9",
    "sample_attributes_P2.csv": "Evg76igx3TBV6JfoCAMLk5F8NB9O2niW",
    "preprocessed_P2-epo-1.fif": "yIZzH6fajlVFCen182u0nGLl5sbWKs0w",
    "preprocessed_P2-epo-2.fif": "qQ9bWzptOpO8CZlBhT4c5erDOA5Do67a",
    "preprocessed_P2-epo-3.fif": "uRES5t7k47rQTCDUNlFN5_rRmjNOemtW",
    "preprocessed_P2-epo.fif": "yYjGg9sMwgC3FozM8Sc_HXmKoSd_6Qnv",
    "sample_attributes_P3.csv": "P18epEYFJ3xxvxm.5B9eTXC.zZ7LP7Af",
    "preprocessed_P3-epo-1.fif": "JYdYRMFUzwsz8354Fz9sQQbnQ.Ozstbb",
    "preprocessed_P3-epo-2.fif": "mUABa6OLpBG1Vu0A9IsFpOkgWjMBTuG8",
    "preprocessed_P3-epo-3.fif": "LadUGeGvC.s2wAqYEMXEzD4_VjD1aRJg",
    "preprocessed_P3-epo.fif": "oaTbATaOOvX.UtsD5gA9ET7RJoZljTsB",
    "sample_attributes_P4.csv": "eZ.cG_jUR9G4OX1K23_4.DV99kj2KUW0",
    "preprocessed_P4-epo-1.fif": "LGG8UJiqW83Z5Mgpiv5LQDgUgs0kYn9y",
    "preprocessed_P4-epo-2.fif": "tdx2wKa7QOpMjBzsN4py4Y.rYhW9vp26",
    "preprocessed_P4-epo-3.fif": "gajLhEHnXBlMs.EMnyXyFtJ_SVvw_gOT",
    "preprocessed_P4-epo.fif": "LM9PMqdfCcx8h9qjfU_W69WU0Ol9ECdl",
}


@dataclass(frozen=True)
class Remote:
    """One file on a server."""

    name: str
    host: str
    path: str
    folder: str = ""  # Where an archive is unpacked to. Other files are saved as `name`.
    members: tuple[str, ...] = ()  # What that folder must hold; pictures if nothing is listed.
    key: str = ""  # An entry that each of its .npy dictionaries must have.
    electrodes: int | None = None

    @property
    def is_archive(self) -> bool:
        return bool(self.folder)

    @property
    def target(self) -> str:
        return self.folder or self.name


Bundle = tuple[Remote, ...]
"""Files that are of no use apart. They enter the folder together, in this order."""


def _osf(file_id: str) -> tuple[str, str]:
    return "osf", f"/download/{file_id}/"


def _official(ids: str, suffix: str, electrodes: int) -> Callable[[int], Bundle]:
    def files(number: int) -> Bundle:
        subject, (host, path) = participant_name(number), _osf(ids.split()[number - 1])
        name = f"{subject}{suffix}.zip"
        return (Remote(name, host, path, subject, _EPOCH_FILES, DATA_KEY, electrodes),)

    return files


def _at_250_hz(number: int) -> Bundle:
    names = (f"{participant_name(number)}/{file}" for file in _EPOCH_FILES)
    root = f"{_ATM_RELEASE}/Preprocessed_data_250Hz"
    return tuple(
        Remote(name, "huggingface", f"{root}/{name}", key=DATA_KEY, electrodes=63) for name in names
    )


def _raw(number: int) -> Bundle:
    subject, path = participant_name(number), f"/files/{_FIGSHARE_RAW.split()[number - 1]}"
    return (Remote(f"{subject}.zip", "figshare", path, subject, _RAW_FILES, "raw_eeg_data"),)


def _meg(number: int) -> Bundle:
    def path(name: str) -> str:
        folder = "sourcedata" if name.endswith(".csv") else "derivatives/preprocessed"
        return f"/openneuro.org/ds004212/{folder}/{name}?versionId={_MEG_VERSIONS[name]}"

    return tuple(
        Remote(name, "openneuro", path(name)) for name in _MEG_VERSIONS if f"_P{number}" in name
    )


PICTURES: Bundle = (
    Remote(LICENCE_FILE, *_osf("3765v")),
    Remote(METADATA_FILE, *_osf("qkgtf"), key="train_img_files"),
    Remote("test_images.zip", *_osf("znu7b"), SPLIT_FOLDERS["test"]),
    Remote("training_images.zip", *_osf("3v527"), SPLIT_FOLDERS["train"]),
)

_PICTURE_LICENCE = (
    "Pictures: THINGS (Hebart et al. 2019), for non-commercial research only. "
    "Do not redistribute them."
)
_EEG_PICTURE_TERMS = f"{_PICTURE_LICENCE} The full terms come with them, as {LICENCE_FILE}."
_EEG_TERMS = f"Recordings: CC BY 4.0; cite Gifford et al. 2022.\n{_EEG_PICTURE_TERMS}"


@dataclass(frozen=True)
class Release:
    """One published form of a data set."""

    title: str
    participant: Callable[[int], Bundle] | None = None
    n_participants: int = 10
    terms: str = _EEG_TERMS
    pictures: Bundle = PICTURES
    afterwards: str = ""  # What is left for the user to do.

    def choose(self, subjects: str | int | Sequence[str | int] | None) -> list[Bundle]:
        """The files of participants given as `[1, 2]`, `"1,2"`, `"1-3"`, `"sub-01"` or `"P1"`."""
        if self.participant is None:
            return []
        typed = subjects if isinstance(subjects, str | int | None) else ",".join(map(str, subjects))
        text = "all" if typed is None else str(typed).strip().casefold()
        if text == "all":
            text = f"1-{self.n_participants}"
        text = re.sub(r"\b(sub[-_]?|p)(?=\d)", "", re.sub(r"\s*[-–]\s*", "-", text))
        numbers: set[int] = set()
        for part in re.findall(r"[^,;\s]+", text) or [""]:
            span = re.fullmatch(r"(\d{1,3})(?:-(\d{1,3}))?", part)
            first, last = (int(span[1]), int(span[2] or span[1])) if span else (0, 0)
            if not 1 <= first <= last <= self.n_participants:
                raise EEGSightError(
                    f"There is no participant {part!r} in this data set. "
                    f"Give numbers from 1 to {self.n_participants}, as in --subjects 1,2."
                )
            numbers.update(range(first, last + 1))
        return [self.participant(number) for number in sorted(numbers)]


RELEASES = {
    "things-eeg2": Release(
        "THINGS-EEG2, 17 channels at 100 Hz", _official(_OSF_17_CHANNELS, "", 17)
    ),
    "things-eeg2-63ch": Release(
        "THINGS-EEG2, 63 channels at 100 Hz", _official(_OSF_63_CHANNELS, "__63_channels", 63)
    ),
    "things-eeg2-250hz": Release(
        "THINGS-EEG2, 63 channels at 250 Hz, as prepared for ATM (Li et al. 2024)", _at_250_hz
    ),
    "things-eeg2-raw": Release(
        "THINGS-EEG2, continuous at 1000 Hz",
        _raw,
        afterwards="Cut these recordings into epochs with eegsight preprocess.",
    ),
    "things-eeg2-pictures": Release("THINGS-EEG2's pictures", terms=_EEG_PICTURE_TERMS),
    "things-meg": Release(
        "THINGS-MEG, 271 sensors at 200 Hz",
        _meg,
        n_participants=4,
        terms=f"Recordings: CC0; cite Hebart et al. 2023.\n{_PICTURE_LICENCE} They are not "
        "fetched here: using their archive's password means accepting its licence.",
        pictures=(),
        afterwards="For the pictures, get images_THINGS.zip from https://osf.io/jum2f/, read the "
        "terms in password_images.txt there, and unzip it into this folder as object_images/.",
    ),
}


def release_name(typed: str) -> str:
    name = typed.strip().casefold().replace("_", "-")
    name = {"things-eeg2-17ch": "things-eeg2"}.get(name, name)
    check_choice("data set", name, RELEASES)
    return name
