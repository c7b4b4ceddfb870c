"""Finding a lab's recordings, in files or in memory, and whose they are."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import mne
import numpy as np
import psutil

from eegsight.data.bringing import labelled_array, volts_per
from eegsight.data.dataset import participant_name
from eegsight.data.montage import is_auxiliary, is_trigger
from eegsight.data.pickles import explaining
from eegsight.data.searching import RECORDING_SUFFIXES, walk
from eegsight.errors import EEGSightError, listing

SEARCH_DEPTH = 5
BIDS_FILE = "dataset_description.json"
TABLE_SUFFIXES = (".tsv", ".csv")
_RUN = re.compile(r"(?i)(^|[-_ ])(ses|session|run|block|day)[-_ ]?\d.*")
_KINDS_OF_DATA = ("eeg", "meg", "raw")
_BESIDE_BIDS = {"derivatives", "sourcedata", "stimuli", "code"}


@dataclass(frozen=True)
class Source:
    """One recording. `data` is an `mne.Raw` or `mne.Epochs`, whose samples may still be on disk.

    `table` is the event table that lies beside it. Without `is_named`, nothing said whose it is,
    and `participant` is a stand-in.
    """

    participant: str
    name: str
    data: Any
    path: Path | None = None
    table: Path | None = None
    is_bids: bool = False
    is_named: bool = True

    def __str__(self) -> str:
        return str(self.path or f"{self.participant}'s {self.name}")

    @property
    def info(self) -> Any:
        return self.data.info

    @property
    def is_epoched(self) -> bool:
        return isinstance(self.data, mne.BaseEpochs)

    def load(self, rows: Sequence[int]) -> Any:
        """A copy in memory, of these channels."""
        if self.is_epoched:
            return self.reading(lambda: self.data.copy().load_data().pick(rows))
        raw = self.reading(lambda: self.data.copy().pick(rows).load_data(verbose="error"))
        if "boundary" in raw.annotations.description:  # EEGLAB's mark for a cut.
            raw.annotations.rename({"boundary": "BAD boundary"})
        return raw

    def reading(self, read: Any) -> Any:
        with mne.use_log_level("error"):
            return explaining(self.path, read) if self.path else read()

    def signature(self) -> Any:
        """JSON that changes when the recording does."""
        if self.path is None:
            content = hashlib.sha256(self.data.get_data(verbose="error").tobytes()).hexdigest()
        else:
            files = [self.path, *map(Path, filter(None, getattr(self.data, "filenames", ())))]
            content = str([(file.stat().st_size, file.stat().st_mtime_ns) for file in files])
        marks = () if self.is_epoched else self.data.annotations
        spans = [(float(m["onset"]), float(m["duration"]), str(m["description"])) for m in marks]
        return self.name, content, self.info["sfreq"], self.info["bads"], spans


def sources_in_memory(
    data: Any, ch_names: Sequence[str] | None, sfreq: float | None, start: float | None, unit: str
) -> list[Source]:
    """`data` is a recording, a list of one participant's, or a mapping from participants."""
    sources = []
    for given, own in (data if isinstance(data, Mapping) else {1: data}).items():
        participant = participant_name(given)
        if not re.fullmatch(r"\w[\w .+-]{0,99}", participant):
            raise EEGSightError(f"{given!r} cannot name a folder. Use a name such as sub-01.")
        for number, item in enumerate(own if isinstance(own, list | tuple) else [own], 1):
            name = f"run-{number}"
            if isinstance(item, str | Path):
                sources.append(_from_file(participant, Path(item), Path(item).parent))
                continue
            if isinstance(item, mne.BaseEpochs) and not item.preload:
                with mne.use_log_level("error"):
                    item = item.copy().load_data()  # Loading can drop epochs.
            elif not isinstance(item, mne.BaseEpochs | mne.io.BaseRaw):
                item = _from_array(item, ch_names, sfreq, start, unit, f"{participant}'s {name}")
            sources.append(Source(participant, name, item))
    if not sources:
        raise EEGSightError("There is no recording to preprocess. Give at least one.")
    return [replace(source, is_named=isinstance(data, Mapping)) for source in sources]


def _from_array(
    data: Any,
    ch_names: Sequence[str] | None,
    sfreq: float | None,
    start: float | None,
    unit: str,
    name: str,
) -> Any:
    if ch_names is None or sfreq is None or (start is None and np.ndim(data) == 3):
        raise EEGSightError(
            f"{name} is neither a path nor an MNE object. An array needs ch_names and "
            "recorded_sfreq, and epochs also need recorded_tmin."
        )
    array = labelled_array(data, ch_names, sfreq, (2, 3), name)
    ch_names = [str(channel) for channel in ch_names]
    kinds = ["stim" if is_trigger(c) else "misc" if is_auxiliary(c) else "eeg" for c in ch_names]
    is_code = np.equal(kinds, "stim")
    array = array * np.where(is_code, 1.0, volts_per(unit))[:, None]
    array[..., is_code, :] = np.nan_to_num(array[..., is_code, :])  # A CSV file's empty cells.
    info = mne.create_info(ch_names, sfreq, kinds, verbose="error")
    if array.ndim == 2:
        return mne.io.RawArray(array, info, verbose="error")
    return mne.EpochsArray(array, info, tmin=start, verbose="error")


def find_bids_root(path: Path) -> Path | None:
    path = path.absolute()
    above = [folder for folder in (path, *path.parents[:4]) if (folder / BIDS_FILE).exists()]
    if above and not _BESIDE_BIDS.intersection(path.relative_to(above[0]).parts):
        return above[0]
    below = [folder for folder, names in walk(path, 1) if BIDS_FILE in names]
    return below[0] if len(below) == 1 else None


def sources_in_bids(root: Path, within: Path) -> list[Source]:
    import mne_bids

    found = mne_bids.find_matching_paths(
        root,
        datatypes=["eeg", "meg"],
        suffixes=["eeg", "meg"],
        extensions=[*RECORDING_SUFFIXES, ".ds"],
        ignore_nosub=True,
    )
    sources = []
    for bids in sorted(found, key=str):
        path = bids.fpath
        if not path.is_relative_to(within.absolute()) or int(bids.split or 1) > 1:
            continue
        header = path / f"{path.stem}.res4" if path.is_dir() else path  # CTF keeps a folder.
        explaining(header, partial(_open, path))  # Tells a damaged recording from a bad sidecar.
        try:
            raw = mne_bids.read_raw_bids(bids, verbose="error")
        except (KeyError, ValueError, RuntimeError, IndexError, TypeError) as error:
            raise EEGSightError(
                f"The tables or JSON files that describe {path} are not valid BIDS ({error!r}). "
                "Check them with the BIDS validator."
            ) from None
        table = bids.find_matching_sidecar("events", ".tsv", on_error="ignore")
        participant = participant_name(f"sub-{bids.subject}")
        sources.append(Source(participant, path.stem, raw, header, table and Path(table), True))
    if not sources:
        raise EEGSightError(
            f"{within} is BIDS, but holds no EEG or MEG as {listing(RECORDING_SUFFIXES)} or .ds. "
            "Check that the recordings themselves were downloaded."
        )
    return sources


def sources_in_files(place: Path) -> list[Source]:
    """A participant is named by `sub-…` in the path, else by the top folder, else by the file."""
    if place.is_file() and not place.name.lower().endswith(RECORDING_SUFFIXES):
        raise EEGSightError(
            f"{place} has an unknown file type. Give one of {listing(RECORDING_SUFFIXES)}; "
            "other formats go through the Python API."
        )
    listed = walk(place, SEARCH_DEPTH) if place.is_dir() else [(place.parent, [place.name])]
    paths = [folder / name for folder, names in listed for name in names if _is_main(folder, name)]
    paths = [path for path in paths if _holds_samples(path)]
    if not paths:
        raise EEGSightError(
            f"{place} holds no recordings. Expected files ending in {listing(RECORDING_SUFFIXES)}, "
            "a BIDS dataset, or THINGS-EEG2's raw_eeg_training.npy."
        )
    shared = Path(os.path.commonpath([path.parent for path in paths]))
    given = place if place.is_dir() else place.parent
    top = given.absolute()
    owner = next(folder for folder in (top, *top.parents) if not _is_within_participant(folder))
    sources = []
    for path in paths:
        full = (top / path.relative_to(given)).relative_to(owner.parent)
        tags = re.findall(r"(?i)(?<![a-z])sub[-_]?(\d+|(?<=-)[a-z][a-z\d]*)", full.as_posix())
        first = path.relative_to(shared).parts[0]
        if tags:
            participant = f"sub-{tags[-1]}"
        elif len(paths) == 1 or _RUN.match(first):
            participant = ""
        else:
            participant = _RUN.sub("", _stem(first))
        source = _from_file(participant_name(participant or 1), path, shared)
        sources.append(replace(source, is_named=bool(participant)))
    return sources


def _is_within_participant(folder: Path) -> bool:
    return folder.name.casefold() in _KINDS_OF_DATA or bool(_RUN.match(folder.name))


def _stem(name: str) -> str:
    return re.sub(r"(?i)([-_](raw|epo|eeg|meg))?\.(vhdr|edf|bdf|set|fif|fif\.gz)$", "", name)


def _is_main(folder: Path, name: str) -> bool:
    """MNE finds the later parts of a split FIF file by itself."""
    first = re.sub(r"-\d+(?=\.fif)", "", name)
    is_part = first != name and (folder / first).exists()
    return name.lower().endswith(RECORDING_SUFFIXES) and not is_part


def _holds_samples(path: Path) -> bool:
    """FIF also stores averages, covariances and the like, under names that MNE prescribes."""
    kinds = "ave|cov|eve|fwd|inv|ica|proj|src|bem|bem-sol|trans|annot|dig|info"
    return not re.search(rf"[-_]({kinds})\.fif(\.gz)?$", path.name)


def _from_file(participant: str, path: Path, root: Path) -> Source:
    data = explaining(path, lambda: _open(path))
    n_epochs = len(data) if isinstance(data, mne.BaseEpochs) else 1
    n_times = len(data.times) if isinstance(data, mne.BaseEpochs) else data.n_times
    if (size := 8 * n_epochs * len(data.ch_names) * n_times) > psutil.virtual_memory().total:
        raise EEGSightError(
            f"{path} needs {size / 1e9:.0f} GB of memory, more than this machine has. "
            "Split it into runs."
        )
    stem = _stem(path.name)
    names = [f"{stem}{part}{s}" for part in ("_events", "-events", "") for s in TABLE_SUFFIXES]
    name = path.relative_to(root).with_name(stem).as_posix()
    return Source(participant, name, data, path, find_table(path.parent, names))


def find_table(folder: Path, names: Sequence[str]) -> Path | None:
    present = {path.name.casefold(): path for path in folder.iterdir()}
    return next((present[n] for n in map(str.casefold, names) if n in present), None)


def _open(path: Path) -> Any:
    is_fif = ".fif" in path.name.lower()
    try:
        return mne.io.read_raw(path, verbose="error")
    except FileNotFoundError as error:
        raise EEGSightError(
            f"{path} needs another file, which is missing ({error}). Keep a recording's files "
            "together, under the names they were saved with."
        ) from None
    except (TypeError, ValueError):  # How MNE refuses epochs.
        if is_fif:
            return mne.read_epochs(path, preload=False, verbose="error")
        if path.suffix.lower() == ".set":
            return mne.read_epochs_eeglab(path, verbose="error")
        raise
