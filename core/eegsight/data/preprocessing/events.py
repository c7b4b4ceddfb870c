"""Event tables, and which picture each trial of a recording shows."""

import os
import re
import tempfile
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mne
import numpy as np

from eegsight.data.dataset import participant_name
from eegsight.data.preprocessing.sources import Source
from eegsight.data.tables import Row, read_rows_by_line
from eegsight.errors import EEGSightError, listing

COLUMNS = {
    "picture": ("image", "stim_file", "image_path", "picture_file", "image_file", "stimulus_file",
                "file", "file_name", "stimulus", "img", "path"),
    "event": ("marker", "trigger", "event_id", "event_code", "trigger_code", "code", "value",
              "annotation"),
    "trial_type": (),
    "onset": ("onset_s", "onset_seconds", "seconds"),
    "sample": ("onset_sample",),
    "concept": ("object",),
    "category": (),
    "caption": (),
    "split": ("set", "partition"),
    "participant": ("participant_id", "subject", "subject_id", "sub"),
    "recording": ("run",),
}  # fmt: skip
ONSET_TOLERANCE = 0.02  # Seconds between a table's onset and its marker.
_EMPTY = ("", "n/a", "na", "nan", "none")
_OTHER_STIMULI = (".wav", ".mp3", ".ogg", ".flac", ".mp4", ".avi", ".mov", ".txt")
Marker = tuple[int, tuple[str, ...]]  # A sample or an epoch's number, and the names it goes by.


@dataclass(frozen=True)
class Table:
    """`rows` goes by line. A row without a picture is some other event, such as a response."""

    name: str
    rows: dict[int, Row]
    folder: Path | None = None

    def has(self, column: str) -> bool:
        return any(row[column] for row in self.rows.values())

    @property
    def places_trials(self) -> bool:
        """Whether it says when pictures were shown, and not only what they are."""
        return any(map(self.has, ("event", "onset", "sample")))

    def invalid(self, line: int, problem: str) -> EEGSightError:
        return EEGSightError(f"{self.name}, line {line}, {problem}")


def open_table(table: Any, name: str = "The event table", *, need_pictures: bool = True) -> Table:
    """From a file, a DataFrame, a list of dictionaries, or a mapping from events to pictures."""
    if isinstance(table, str | os.PathLike):
        path = Path(table)
        rows = read_rows_by_line(path, COLUMNS, ["picture"] if need_pictures else [], ["onset"])
        for row in rows.values():
            row.update({key: "" for key, cell in row.items() if cell.casefold() in _EMPTY})
            if row["picture"].casefold().endswith(_OTHER_STIMULI):
                row["picture"] = ""
        return Table(str(path), rows, path.parent)

    import pandas as pd

    if isinstance(table, Mapping) and all(isinstance(v, str | Path) for v in table.values()):
        table = {"event": list(table), "picture": list(table.values())}
    with tempfile.TemporaryDirectory() as folder:  # One reader, so one set of rules.
        path = Path(folder, "events.csv")
        try:
            pd.DataFrame(table).to_csv(path, index=False)
            return Table(name, open_table(path, need_pictures=need_pictures).rows)
        except (EEGSightError, ValueError, TypeError) as error:
            message = str(error).replace(str(path), name)
            raise EEGSightError(message if name in message else f"{name}: {message}.") from None


def own_table(source: Source) -> Table | None:
    if source.table:
        return open_table(source.table, need_pictures=False)
    if source.is_epoched and source.data.metadata is not None:
        try:
            rows = open_table(source.data.metadata).rows
        except EEGSightError:  # Metadata serves many purposes, and need not name pictures.
            return None
        blank = dict.fromkeys(("event", "trial_type", "onset", "sample"), "")
        return Table(f"The metadata of {source}", {n: row | blank for n, row in rows.items()})
    return None


def find_trials(
    source: Source, own: Table | None, shared: Table | None, peers: Sequence[Source]
) -> tuple[np.ndarray, list[str]]:
    """Each trial's sample from the recording's start, or its epoch's number, and its picture.

    `peers` are all recordings that share the table, this one included.
    """
    use_own = own and own.has("picture") and not (shared and shared.places_trials)
    table = own if use_own else shared
    if table is None:
        return np.empty(0, int), []
    rows = _rows_for(table, source) if table is shared else table.rows
    is_log_of_one = bool(use_own) or _singles_out(table, source, peers)
    events = {line: _key(row["event"] or row["trial_type"]) for line, row in rows.items()}
    shown = {line: row["picture"] for line, row in rows.items() if row["picture"]}
    timed = not source.is_epoched and (table.has("onset") or table.has("sample"))
    if use_own and not table.has("event"):
        events = dict.fromkeys(rows, "")
    markers = _markers(source, None if use_own else own, {*events.values()} - {""})

    if timed and (is_log_of_one or not markers):
        trials = [(_sample(table, line, source), line) for line in shown]
        # An experiment's log often runs on another clock than the amplifier.
        if (
            markers
            and not (use_own and source.is_bids)
            and not _agree(trials, events, markers, source)
        ):
            trials = _match(table, source, events, markers, is_log_of_one)
        else:
            _require_own_log(table, source, is_log_of_one)
    elif table.has("event") or (markers and not source.is_epoched):
        trials = _match(table, source, events, markers, is_log_of_one)
    elif source.is_epoched:
        _require_own_log(table, source, is_log_of_one)
        trials = list(enumerate(_one_per_epoch(table, list(rows), source)))
    else:
        raise EEGSightError(
            f"{table.name} does not say when its pictures were shown. Add a column headed event "
            "(the marker), onset (seconds) or sample."
        )
    pictures: dict[int, str] = {}
    for position, line in sorted(trials):
        if line in shown and pictures.setdefault(position, shown[line]) != shown[line]:
            raise table.invalid(
                line, f"shows {shown[line]} at the same moment as {pictures[position]}. Keep one."
            )
    return np.array(list(pictures), int), list(pictures.values())


def describe_markers(source: Source) -> str:
    names = {names[0] for _, names in _recorded_markers(source)}
    return listing(sorted(names, key=lambda name: name.zfill(12)), 12)


def _rows_for(table: Table, source: Source) -> dict[int, Row]:
    """The rows that are for everyone, or for this participant and recording."""
    addressees = {(row["participant"], row["recording"]) for row in table.rows.values()}
    people = {participant_name(person) for person, _ in addressees if person}
    if len(people) > 1 and not source.is_named:
        raise EEGSightError(
            f"{table.name} lists several participants ({listing(sorted(people), 3)}), and nothing "
            f"says whose {source} is. Put it in a folder named like sub-02; in Python, give a "
            "dictionary by participant."
        )
    own = _fitting(addressees, source)
    return {n: r for n, r in table.rows.items() if (r["participant"], r["recording"]) in own}


def _fitting(addressees: set[tuple[str, str]], source: Source) -> set[tuple[str, str]]:
    """Those pairs of a participant and a recording that this recording answers to."""
    names = [source.name, Path(source.name).name, _run(source)]
    names += [source.path.name, source.path.stem] if source.path else []
    recordings = {"", *map(_key, names)}
    people = {"", _key(source.participant), _key(source.participant.removeprefix("sub-"))}
    return {
        (person, recording)
        for person, recording in addressees
        if _key(recording) in recordings and {_key(person), _key(participant_name(person))} & people
    }


def _singles_out(table: Table, source: Source, peers: Sequence[Source]) -> bool:
    """Whether the pictures that `_rows_for` gives this recording are for no other."""
    rows = _rows_for(table, source).values()
    own = {(row["participant"], row["recording"]) for row in rows if row["picture"]}
    return not any(_fitting(own, peer) for peer in peers if peer is not source)


def _run(source: Source) -> str:
    number = re.search(r"(?i)run[-_ ]?(\d+)", source.name)
    return _key(number[1]) if number else ""


def _require_own_log(table: Table, source: Source, is_log_of_one: bool) -> None:
    if not is_log_of_one:
        raise EEGSightError(
            f"{table.name} lists single trials, and does not say which belong to {source}. Add "
            f"columns headed participant and recording ({source.name} for this one), or put "
            "NAME_events.csv beside each recording."
        )


def _key(event: str) -> str:
    """`S  4`, `s4` and `S004` are one event, and so are `4` and `4.0`."""
    key = re.sub(r"\s+", "", unicodedata.normalize("NFKC", event).casefold())
    if re.fullmatch(r"\d+(\.\d*)?e\+\d{1,2}|\d+[.,]0+", key):
        number = float(key.replace(",", "."))
        key = str(int(number)) if number.is_integer() else key
    return re.sub(r"(?<![\d.])0+(?=\d)", "", key)


def _names(description: str) -> tuple[str, ...]:
    """`Stimulus/S  4` is also `S 4` and `4`. A response `R  4` is not `4`."""
    short = _key(description.rpartition("/")[2])
    return description, _key(description), short, re.sub(r"^s(?=\d+$)", "", short)


def _labels(event_ids: Mapping[str, int]) -> dict[int, tuple[str, ...]]:
    """Each code's names. Where numbers recur, as in `cat/1` and `dog/1`, they name no event."""
    names = {description: _names(description) for description in event_ids}
    numbers = [own[-1] for own in names.values() if own[-1].isdigit()]
    if len(set(numbers)) < len(numbers):
        for description, own in names.items():
            if _key(description.rpartition("/")[0]) not in ("", "stimulus"):
                names[description] = tuple(name for name in own if not name.isdigit())
    return {code: names[description] for description, code in event_ids.items()}


def _recorded_markers(source: Source) -> list[Marker]:
    data = source.data
    if source.is_epoched:
        labels = _labels(data.event_id)
        codes = data.events[:, 2].tolist()
        # MNE invents codes for annotations, so they count only where no name is a number.
        numbered = any(names[-1].isdigit() for names in labels.values())
        return [(n, labels[c] + (() if numbered else (str(c),))) for n, c in enumerate(codes)]

    def read() -> list[Marker]:
        events, ids = mne.events_from_annotations(data, event_id=_every(data), regexp=None)
        labels = _labels(ids)
        markers = [(sample, labels[code]) for sample, _, code in events.tolist()]
        if "stim" in data:
            markers += [(sample, (str(code),)) for sample, _, code in _triggers(data).tolist()]
        return [(sample - data.first_samp, names) for sample, names in markers]

    return source.reading(read)


def _triggers(raw: Any) -> np.ndarray:
    """MNE's events. A fall to a lower code is one only if codes are held until the next."""
    is_biosemi = "Status" in raw.ch_names  # Its upper bits report on the amplifier.
    mask = 0xFFFF if is_biosemi else None
    steps = mne.find_events(raw, consecutive=True, shortest_event=1, mask=mask)
    is_held = steps[1:, 1].all()
    return steps if is_held else steps[steps[:, 2] > steps[:, 1]]


def _every(raw: Any) -> dict[str, int] | None:
    return {name: n for n, name in enumerate(set(raw.annotations.description), 1)} or None


def _markers(source: Source, own: Table | None, wanted: set[str]) -> list[tuple[int, str]]:
    """The markers that the table names, in order, each under the table's name for it."""
    if not wanted:
        return []
    if own and source.is_bids:
        markers: Sequence[Marker] = [
            (_sample(own, line, source), (*_names(row["event"]), *_names(row["trial_type"])))
            for line, row in own.rows.items()
            if row["onset"]
        ]
    else:
        markers = _recorded_markers(source)
    named = ((at, next((n for n in names if n in wanted), "")) for at, names in markers)
    return sorted({(at, name) for at, name in named if name})


def _sample(table: Table, line: int, source: Source) -> int:
    column = "onset" if table.has("onset") else "sample"
    cell = unicodedata.normalize("NFKC", table.rows[line][column])
    if not re.fullmatch(r"[+-]?(\d{1,12}\.?\d*|\.\d+)([eE](-\d+|\+?0*\d))?", cell):
        unit = "seconds, such as 1234.5" if column == "onset" else "a whole number"
        raise table.invalid(
            line, f"has the {column} {cell!r}. Write {unit}, with no comma or other separator."
        )
    if column == "sample" and not float(cell).is_integer():
        raise table.invalid(line, f"has the sample {cell}. Seconds go in a column headed onset.")
    seconds = float(cell) / (1 if column == "onset" else source.info["sfreq"])
    if not -3600 < seconds < 2 * (length := source.data.duration) + 3600:
        raise table.invalid(
            line,
            f"has the {column} {cell}, far outside the {length:g} s of {source}. "
            "Count from the recording's start, and give onsets in seconds.",
        )
    return round(seconds * source.info["sfreq"])


def _agree(
    trials: list[tuple[int, int]],
    events: dict[int, str],
    markers: list[tuple[int, str]],
    source: Source,
) -> bool:
    """Whether nearly every timed row has its marker; an amplifier may miss a few."""
    reach = max(1, round(ONSET_TOLERANCE * source.info["sfreq"]))
    present = set(markers)
    hits = [
        any((sample + shift, events[line]) in present for shift in range(-reach, reach + 1))
        for sample, line in trials
    ]
    return sum(hits) >= 0.9 * len(hits)


def _match(
    table: Table,
    source: Source,
    events: dict[int, str],
    markers: list[tuple[int, str]],
    is_log_of_one: bool,
) -> list[tuple[int, int]]:
    """Positions and lines: by event where each has one picture, and otherwise in order."""
    pictures = defaultdict(set)
    for line, event in events.items():
        if not event and table.rows[line]["picture"]:
            raise table.invalid(line, "has a picture but no event. Add it, or remove the row.")
        pictures[event].add(table.rows[line]["picture"])
    lines = {event: line for line, event in events.items()}
    reused = {event for event, shown in pictures.items() if len(shown) > 1}
    if not reused or not markers:
        return [(position, lines[event]) for position, event in markers]

    log = [line for line, event in events.items() if event in reused or any(pictures[event])]
    if source.is_epoched and len(log) == len(source.data.drop_log):
        log = _one_per_epoch(table, log, source)
    logged = {events[line] for line in log}
    markers = [marker for marker in markers if marker[1] in logged]
    if [events[line] for line in log] != [event for _, event in markers]:
        event = min(reused)
        raise table.invalid(
            lines[event],
            f"gives event {event} a second picture, so the table is read as one row per trial, in "
            f"order. But its {len(log)} events do not match the {len(markers)} markers of "
            f"{source}. Give each event one picture, or add a column headed onset.",
        )
    _require_own_log(table, source, is_log_of_one)
    return [(position, line) for (position, _), line in zip(markers, log, strict=True)]


def _one_per_epoch(table: Table, lines: list[int], source: Source) -> list[int]:
    epochs = source.data
    if len(lines) == len(epochs):
        return lines
    if len(lines) == len(epochs.drop_log):  # The table still lists the epochs that were dropped.
        return [lines[number] for number in epochs.selection]
    raise EEGSightError(
        f"{table.name} has {len(lines)} rows for the {len(epochs)} epochs of {source}. "
        "Give one row per epoch, or add a column headed event."
    )
