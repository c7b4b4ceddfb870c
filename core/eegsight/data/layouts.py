"""Recognising what a folder holds."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

from eegsight.data.dataset import (
    Dataset,
    Participant,
    Recording,
    choose_participants,
    left_out,
    shared_pictures,
)
from eegsight.data.dataset import Subjects as Subjects
from eegsight.data.readers import atm_meg, prepared, things_eeg2, things_meg, ubp, zeiss
from eegsight.data.searching import RECORDING_SUFFIXES, THINGS_RAW_FILES, find_picture_folder, walk
from eegsight.data.stimuli import (
    PICTURE_FOLDERS,
    SPLIT_FOLDERS,
    Stimuli,
    find_stimuli,
    holds_splits,
    open_stimuli,
    read_catalogue,
)
from eegsight.errors import EEGSightError, listing

SEARCH_DEPTH = 4


class Layout(Protocol):
    """A module that reads one way of storing epochs."""

    def find_participants(self, folder: Path, names: Collection[str], /) -> dict[str, Path]:
        """Where each participant of `folder` is, given the names of its files."""

    def read_participant(self, name: str, place: Path, /) -> Participant: ...


LAYOUTS: dict[str, Layout] = {
    "things-eeg2": things_eeg2,
    "ubp": ubp,
    "zeiss": zeiss,
    "things-meg": things_meg,
    "atm-meg": atm_meg,
    "eegsight": prepared,
}


def open_dataset(
    data: str | Path, images: str | Path | None = None, subjects: Subjects = None
) -> Dataset:
    """Find participants and pictures, and check that they fit together. Samples stay on disk.

    Parameters
    ----------
    data
        A participant's folder or one of its files, or a folder up to four levels above.
    images
        The folder that holds `training_images/` and `test_images/`. By default it is looked
        for in `data` and beside the participants.
    subjects
        Numbers or names, as a list or as `"1,2"`. All by default.
    """
    data = Path(data)
    layout, places = _find_participants(data)
    names = choose_participants(subjects, places, data)
    participants = _share([LAYOUTS[layout].read_participant(n, places[n]) for n in names])
    first = participants[0]
    if images:
        folder: Path | None = Path(images)
    else:
        named = first.train.pictures is not None
        inside = data if data.is_dir() else data.parent
        folder = find_picture_folder(inside, first.train.path.parent, unsplit=named)
    return Dataset(layout, tuple(participants), _open_pictures(folder, first) if folder else None)


def inspect(data: str | Path, images: str | Path | None = None) -> dict[str, Any]:
    """Describe a folder without loading its samples.

    Times are in seconds. The top-level sizes are the first participant's; `participants` has
    everyone's. `repetitions` is the most that a picture has, and `trials` counts them all.
    """
    dataset = open_dataset(data, images)
    described = {p.name: _describe(p) for p in dataset.participants}
    return {
        "layout": dataset.layout,
        "subjects": list(described),
        **next(iter(described.values())),
        "simulated": dataset.simulated,
        "pictures": str(_picture_root(dataset.stimuli.test.folder)) if dataset.stimuli else None,
        "notes": list(dataset.notes),
        "participants": described,
    }


def _describe(participant: Participant) -> dict[str, Any]:
    train = participant.train
    splits: dict[str, Recording] = {"train": train, "test": participant.test}
    return {
        "channels": list(train.channels),
        "sfreq": train.sfreq,
        "tmin": train.tmin,
        "n_times": train.n_times,
        **{
            split: {"conditions": recording.n_conditions, "repetitions": recording.n_repetitions}
            for split, recording in splits.items()
        },
        "trials": {split: int(recording.counts.sum()) for split, recording in splits.items()},
    }


def _picture_root(folder: Path) -> Path:
    is_split = any(folder.name in names for names in PICTURE_FOLDERS.values())
    return folder.parent if is_split else folder


def _share(participants: list[Participant]) -> list[Participant]:
    """Put participants whose files name their pictures on one list per split."""
    lists = {s: [getattr(p, s).pictures for p in participants] for s in SPLIT_FOLDERS}
    if all(pictures is None for seen in lists.values() for pictures in seen):
        return participants
    if any(pictures is None for seen in lists.values() for pictures in seen):
        raise EEGSightError(
            f"Only some files of {listing(p.name for p in participants)} name their pictures. "
            "Prepare them all in the same way."
        )
    train, test = (shared_pictures(split, seen) for split, seen in lists.items())
    tested = {picture for pictures in lists["test"] for picture in pictures}
    if both := tested.intersection(train):
        raise EEGSightError(
            f"{listing(sorted(both), 3)} are both training and test pictures in "
            f"{participants[0].train.path.parent}. Prepare everyone with the same split."
        )
    notes = left_out("test", tested.difference(test))
    return [
        replace(
            p,
            train=p.train.for_pictures(train),
            test=p.test.for_pictures(test),
            notes=p.notes + notes,
        )
        for p in participants
    ]


def _open_pictures(folder: Path, participant: Participant) -> Stimuli:
    if holds_splits(root := _picture_root(folder.absolute())) and root != folder.absolute():
        folder = root
    train, test = participant.train.pictures, participant.test.pictures
    if train is None or test is None:
        return open_stimuli(folder)
    if read_catalogue(folder).used == {"train": list(train), "test": list(test)}:
        return open_stimuli(folder)
    return find_stimuli(folder, {"train": train, "test": test}, participant.train.path)


def _search(root: Path, depth: int) -> tuple[dict[str, dict[str, Path]], list[Path]]:
    """Participants by layout, and the recordings that still need preprocessing."""
    found: dict[str, dict[str, Path]] = {}
    unprepared = []
    for folder, names in walk(root, depth):
        for layout, reader in LAYOUTS.items():
            for name, place in reader.find_participants(folder, names).items():
                if (other := found.setdefault(layout, {}).setdefault(name, place)) != place:
                    raise EEGSightError(
                        f"Both {other} and {place} hold {name}. "
                        "Give a folder that holds only one of them."
                    )
        unprepared += [
            folder / name
            for name in names
            if name in THINGS_RAW_FILES or name.lower().endswith(RECORDING_SUFFIXES)
        ]
    return found, unprepared


def _find_participants(data: Path) -> tuple[str, dict[str, Path]]:
    if not data.exists():
        raise EEGSightError(f"{data} is not a folder. Give the folder that holds the participants.")
    folder = data if data.is_dir() else data.parent
    found, unprepared = _search(folder, SEARCH_DEPTH if data.is_dir() else 0)
    if data.is_file():
        own = {
            key: reader.find_participants(folder, [data.name]) for key, reader in LAYOUTS.items()
        }
        named = {name for places in own.values() for name in places}
        found = {key: {n: p for n, p in ps.items() if n in named} for key, ps in found.items()}
        found = {key: places for key, places in found.items() if places}
        unprepared = [path for path in unprepared if path.name == data.name]
    if len(found) > 1:
        places = (f"{key} in {min(places.values())}" for key, places in found.items())
        raise EEGSightError(
            f"{data} holds several layouts: {listing(places)}. Give a folder that holds only one."
        )
    if found:
        return next(iter(found.items()))
    if unprepared:
        raise EEGSightError(
            f"{data} holds recordings that are not prepared yet, such as {unprepared[0].name}. "
            f'Run: eegsight preprocess "{data}" --out DIR'
        )
    for above in data.resolve().parents[:2]:
        if _holds_participants(above):
            raise EEGSightError(f"{data} holds no recordings, but {above} does. Give that folder.")
    raise EEGSightError(
        f"{data} holds no recordings. Expected folders such as sub-01/ with "
        f"{' and '.join(things_eeg2.FILES.values())}, or another layout "
        f"({listing(LAYOUTS)}), at most {SEARCH_DEPTH} levels down; unpack any zip files first."
    )


def _holds_participants(root: Path) -> bool:
    readers = LAYOUTS.values()
    return any(r.find_participants(*listed) for listed in walk(root, 1) for r in readers)
