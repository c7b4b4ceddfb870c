"""Recognising what a folder holds."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

from eegsight.data import things_eeg2
from eegsight.data.dataset import Dataset, Participant, Recording, participant_name
from eegsight.data.stimuli import SPLIT_FOLDERS, open_stimuli
from eegsight.errors import EEGSightError, check_choice

SEARCH_DEPTH = 3


class Layout(Protocol):
    """A module that reads one way of storing epochs."""

    def holds_participant(self, folder: Path) -> bool: ...

    def read_participant(self, folder: Path) -> tuple[Recording, Recording]: ...


LAYOUTS: dict[str, Layout] = {"things-eeg2": things_eeg2}
Subjects = str | int | Sequence[str | int] | None


def open_dataset(
    data: str | Path, images: str | Path | None = None, subjects: Subjects = None
) -> Dataset:
    """Find participants and pictures, and check that they fit together. Samples stay on disk.

    Parameters
    ----------
    data
        A participant's folder, or a folder up to three levels above.
    images
        The folder that holds `training_images/` and `test_images/`. By default it is looked
        for in `data` and beside the participants.
    subjects
        Numbers or names, as a list or as `"1,2"`. All by default.
    """
    data = Path(data)
    layout, folders = _find_participants(data)
    if subjects is not None:
        chosen = str(subjects).split(",") if isinstance(subjects, str | int) else subjects
        names = sorted({participant_name(subject) for subject in chosen}) or [""]
        for name in names:
            check_choice(f"participant in {data} named", name, folders)
        folders = {name: folders[name] for name in names}
    participants = tuple(
        Participant(name, *LAYOUTS[layout].read_participant(folder))
        for name, folder in sorted(folders.items())
    )
    pictures = Path(images) if images else _find_pictures(data, next(iter(folders.values())))
    return Dataset(layout, participants, open_stimuli(pictures) if pictures else None)


def inspect(data: str | Path, images: str | Path | None = None) -> dict[str, Any]:
    """Describe a folder without loading its samples.

    Times are in seconds. The top-level sizes are the first participant's; `participants` has
    everyone's.
    """
    dataset = open_dataset(data, images)
    described = {p.name: _describe(p) for p in dataset.participants}
    return {
        "layout": dataset.layout,
        "subjects": list(described),
        **next(iter(described.values())),
        "simulated": dataset.simulated,
        "pictures": str(dataset.stimuli.test.folder.parent) if dataset.stimuli else None,
        "participants": described,
    }


def _describe(participant: Participant) -> dict[str, Any]:
    train = participant.train
    return {
        "channels": list(train.channels),
        "sfreq": train.sfreq,
        "tmin": train.tmin,
        "n_times": train.n_times,
        **{
            split: {"conditions": recording.n_conditions, "repetitions": recording.n_repetitions}
            for split, recording in (("train", train), ("test", participant.test))
        },
    }


def _search(folder: Path, matches: Callable[[Path], bool], depth: int) -> Iterator[Path]:
    if matches(folder):
        yield folder
    elif depth:
        for child in sorted(folder.glob("[!.]*")):
            if child.is_dir() and child.name not in (*SPLIT_FOLDERS.values(), "__MACOSX"):
                yield from _search(child, matches, depth - 1)


def _find_participants(data: Path) -> tuple[str, dict[str, Path]]:
    if not data.is_dir():
        raise EEGSightError(f"{data} is not a folder. Give the folder that holds the participants.")
    for name, layout in LAYOUTS.items():
        folders: dict[str, Path] = {}
        for folder in _search(data, layout.holds_participant, SEARCH_DEPTH):
            subject = participant_name(folder.absolute().name)
            if folders.setdefault(subject, folder) != folder:
                raise EEGSightError(
                    f"Both {folders[subject]} and {folder} hold {subject}. "
                    "Give a folder that holds only one of them."
                )
        if folders:
            return name, folders
    raise EEGSightError(
        f"{data} holds no recordings. Expected folders such as sub-01/ with "
        f"{' and '.join(things_eeg2.FILES.values())}; unpack any zip files first."
    )


def _find_pictures(data: Path, participant: Path) -> Path | None:
    def holds_pictures(folder: Path) -> bool:
        return all((folder / name).is_dir() for name in SPLIT_FOLDERS.values())

    found = list(_search(data, holds_pictures, 2))
    beside = participant.absolute().parent
    if not found and holds_pictures(beside):
        return beside
    return found[0] if len(found) == 1 else None
