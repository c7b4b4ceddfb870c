"""Perceptogram's saved unCLIP latents, as a method that Stable UnCLIP can decode."""

import math
from pathlib import Path

import numpy as np

from eegsight import __version__
from eegsight.data.dataset import Subjects, choose_participants
from eegsight.data.stimuli import open_test_stimuli
from eegsight.errors import EEGSightError
from eegsight.files import digest
from eegsight.progress import track
from eegsight.study.fullsize import originals
from eegsight.study.importing import ARM, checked_subject, content_digest, read_matrix
from eegsight.study.reader import Study
from eegsight.study.schema import Arm, MethodEntry, ResultEntry
from eegsight.study.writer import Outcome, StudyWriter
from eegsight.targets.spaces import PRESETS

SHAPES = {"clip": (1024,), "vae": (4, 96, 96)}
TARGETS, PREDICTIONS = "thingseeg2_extracted_embeddings", "thingseeg2_preproc/predicted_embeddings"


def import_perceptogram(
    folder: str | Path,
    images: str | Path,
    out: str | Path,
    *,
    name: str = "perceptogram",
    subjects: Subjects = None,
    repetitions: int | None = None,
    simulated: bool = False,
    overwrite: bool = False,
) -> Study:
    """Add the predictions in Perceptogram's folder, or in its `cache/`, to a study.

    All its participants are taken unless `subjects` names some. The other parameters are those
    of `import_latents`.
    """
    cache = Path(folder).expanduser()
    cache = cache if (cache / TARGETS).is_dir() else cache / "cache"
    files = sorted((cache / PREDICTIONS).glob("*/regress_clip.npy"))
    if not files:
        raise EEGSightError(
            f"{folder} has no {TARGETS}/ beside {PREDICTIONS}/sub-XX/regress_clip.npy. Give "
            "Perceptogram's folder, after its unCLIP regression scripts have run."
        )
    found = {checked_subject(name, file.parent.name): file.parent for file in files}
    wanted = choose_participants(subjects, found, folder)
    stimuli = open_test_stimuli(Path(images).expanduser())

    def read(folder: Path, prefix: str) -> dict[str, np.ndarray]:
        return {s: _read(folder / f"{prefix}_{s}.npy", s, len(stimuli.test)) for s in SHAPES}

    truth = read(cache / TARGETS, "test")
    method = MethodEntry(
        recipe="perceptogram",
        protocol="imported",
        settings={"rescale": "batch"},  # Its scripts have done so before saving.
        versions={"eegsight": __version__},
        spaces={space: digest("perceptogram", content_digest(truth[space])) for space in SHAPES},
        arms={ARM: Arm(label="Perceptogram", streams={space: [ARM] for space in SHAPES})},
    )
    writer = StudyWriter(Path(out), "simulated" if simulated else "recorded", stimuli)
    pending = {}
    for subject in wanted:  # Everything is checked before anything is written.
        fingerprint = digest([content_digest(a) for a in read(found[subject], "regress").values()])
        if not writer.is_finished(name, method, subject, fingerprint, overwrite):
            pending[subject] = ResultEntry(fingerprint=fingerprint, repetitions=repetitions)
    for space, key in method.spaces.items():
        writer.add_space(key, PRESETS["paper"][space], SHAPES[space], {"test": truth[space]})
    for subject, entry in track(pending.items(), "Importing", len(pending)):
        latents = {space: {ARM: a} for space, a in read(found[subject], "regress").items()}
        writer.add_result(name, method, subject, Outcome(entry, latents), overwrite)
    study = Study(writer.path)
    originals(study).copy_from(stimuli.test)
    return study


def _read(path: Path, space: str, count: int) -> np.ndarray:
    matrix, shape = read_matrix(path, space), (count, math.prod(SHAPES[space]))
    if matrix.shape != shape:
        raise EEGSightError(
            f"{path} has {len(matrix)} rows of {matrix.shape[1]} values, but {count} pictures in "
            f"Stable UnCLIP's {space.upper()} space have {shape[1]} each. Check --images, and "
            "that these are the files of Perceptogram's unCLIP scripts."
        )
    if np.allclose(np.linalg.norm(matrix, axis=1), 1, atol=0.01):
        raise EEGSightError(
            f"{path} holds latents of unit length, which Stable UnCLIP cannot decode. "
            "Save them without normalising."
        )
    return matrix
