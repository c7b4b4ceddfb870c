"""Another code base's predicted latents, as a study."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import safetensors.numpy

from eegsight import __version__
from eegsight.data.dataset import participant_name
from eegsight.data.pickles import (
    DiskArray,
    explaining,
    read_npz,
    read_numpy,
    read_torch,
)
from eegsight.data.stimuli import open_test_stimuli
from eegsight.errors import EEGSightError, listing
from eegsight.study.reader import Study
from eegsight.study.schema import Arm, MethodEntry, ResultEntry
from eegsight.study.writer import Outcome, StudyWriter
from eegsight.targets.spaces import LatentSpace

ArraySource = str | Path | np.ndarray
ARM = "imported"


def import_latents(
    predicted: ArraySource,
    targets: ArraySource,
    images: str | Path,
    out: str | Path,
    *,
    name: str = "imported",
    subject: str | int = 1,
    repetitions: int | None = None,
    simulated: bool = False,
    overwrite: bool = False,
) -> Study:
    """Add predictions made elsewhere to a study, creating it if need be. They are scored as given.

    Parameters
    ----------
    predicted, targets : (pictures, width)
        Arrays, or `FILE` or `FILE:KEY` for `.npy`, `.npz`, `.pt` and `.safetensors` files.
    images
        The test pictures, whose order is that of the rows.
    repetitions
        How many trials were averaged for each prediction, if known.
    simulated
        Whether the predictions come from simulated EEG.
    """
    predictions, truth = read_matrix(predicted, "predicted"), read_matrix(targets, "targets")
    stimuli = open_test_stimuli(Path(images))
    sources = [s if isinstance(s, str | Path) else "the array" for s in (predicted, targets)]
    if predictions.shape != truth.shape:
        raise EEGSightError(
            f"{sources[0]} has shape {predictions.shape} but {sources[1]} has {truth.shape}. "
            "Predictions and targets need the same pictures and latent space."
        )
    if len(truth) != len(stimuli.test):
        raise EEGSightError(
            f"{sources[0]} has {len(truth)} rows, but {stimuli.test.folder} has "
            f"{len(stimuli.test)} pictures. Each row needs exactly one picture: check --images."
        )
    subject, key = checked_subject(name, subject), content_digest(truth)
    method = MethodEntry(
        recipe="import",
        protocol="imported",
        settings={},
        versions={"eegsight": __version__},
        spaces={"clip": key},
        arms={ARM: Arm(label="Imported", streams={"clip": [ARM]})},
    )
    result = ResultEntry(fingerprint=content_digest(predictions), repetitions=repetitions)
    writer = StudyWriter(Path(out), "simulated" if simulated else "recorded", stimuli)
    writer.is_finished(name, method, subject, result.fingerprint, overwrite)
    source = Path(targets).name if isinstance(targets, str | Path) else "array"
    space = LatentSpace(kind="imported", model=source, layer="unknown")
    writer.add_space(key, space, truth.shape[1:], {"test": truth})
    writer.add_result(
        name, method, subject, Outcome(result, {"clip": {ARM: predictions}}), overwrite
    )
    return Study(Path(out))


def checked_subject(name: str, subject: str | int) -> str:
    if not (name.strip() and participant_name(subject)):
        raise EEGSightError("The name and the subject cannot be empty. Give each a word or number.")
    return participant_name(subject)


def read_array(source: str | Path) -> np.ndarray:
    """Read `FILE` or `FILE:KEY`. The key can be left out when the file holds one array."""
    path, key = Path(source).expanduser(), None
    if not path.exists() and ":" in path.name:
        file, _, key = path.name.partition(":")
        path = path.with_name(file)
    readers = {
        ".npy": read_numpy,
        ".npz": read_npz,
        ".pt": read_torch,
        ".pth": read_torch,
        ".safetensors": lambda path: explaining(path, lambda: safetensors.numpy.load_file(path)),
    }
    if path.suffix.lower() not in readers:
        raise EEGSightError(
            f"{path} has an unknown file type. Save it as one of: {listing(readers)}."
        )
    content = readers[path.suffix.lower()](path)
    entries = content if isinstance(content, Mapping) else {"": content}
    arrays = {name: a for name, a in entries.items() if isinstance(a, np.ndarray | DiskArray)}
    if key is None and len(arrays) == 1:
        (key,) = arrays
    if key in arrays:
        return arrays[key][...]
    if not arrays:
        raise EEGSightError(f"{path} holds no array. Save the latents as one array or tensor.")
    if "" in arrays:
        raise EEGSightError(f"{path} holds one array without a key. Leave out ':{key}'.")
    problem = f"has no array {key!r}" if key else "holds several arrays"
    raise EEGSightError(f"{path} {problem}. Write {path.name}:KEY with one of: {listing(arrays)}.")


def read_matrix(source: ArraySource, role: str) -> np.ndarray:
    is_file = isinstance(source, str | Path)
    array = read_array(source) if isinstance(source, str | Path) else np.asarray(source)
    name = source if is_file else f"The {role} array"
    is_real = np.can_cast(array.dtype, np.float64)
    if not is_real or array.ndim < 2 or len(array) < 2 or array[0].size < 2:
        raise EEGSightError(
            f"{name} holds {array.dtype} values of shape {array.shape}. "
            "Expected numbers with one row per picture, and at least two rows and columns."
        )
    with np.errstate(over="ignore"):
        matrix = array.reshape(len(array), -1).astype(np.float32, order="C")
    if not (finite := np.isfinite(matrix).all(axis=1)).all():
        raise EEGSightError(
            f"{name} has non-finite values (NaN or infinity) in row "
            f"{listing(np.flatnonzero(~finite))}. Export those rows again."
        )
    return matrix


def content_digest(matrix: np.ndarray) -> str:
    return hashlib.sha256(matrix.data).hexdigest()[:24]
