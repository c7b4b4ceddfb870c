"""`preprocess`: find recordings, events and pictures, check them all, then write the folder."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from eegsight.data.dataset import Subjects, choose_participants
from eegsight.data.disk import free_bytes
from eegsight.data.layouts import inspect
from eegsight.data.preprocessing import things_raw
from eegsight.data.preprocessing.catalogue import MARK_FILE, Pictures, catalogue_pictures
from eegsight.data.preprocessing.events import (
    Table,
    describe_markers,
    find_trials,
    open_table,
    own_table,
)
from eegsight.data.preprocessing.output import (
    LOCK_FILE,
    check_destination,
    copy_pictures,
    copy_things_pictures,
    publish_catalogue,
    replacing_folder,
)
from eegsight.data.preprocessing.participant import Plan, Preparation
from eegsight.data.preprocessing.settings import (
    THINGS_EEG2_STEPS,
    PreprocessingSettings,
    build_settings,
)
from eegsight.data.preprocessing.sources import (
    TABLE_SUFFIXES,
    Source,
    find_bids_root,
    find_table,
    sources_in_bids,
    sources_in_files,
    sources_in_memory,
)
from eegsight.data.readers.prepared import RECORD_FILE, read_record
from eegsight.data.searching import find_picture_folder
from eegsight.errors import EEGSightError, listing
from eegsight.progress import log


def preprocess(
    recordings: Any,
    out: str | Path,
    *,
    events: Any = None,
    images: str | Path | None = None,
    subjects: Subjects = None,
    settings: Mapping[str, Any] | None = None,
    ch_names: Sequence[str] | None = None,
    recorded_sfreq: float | None = None,
    recorded_tmin: float | None = None,
    unit: str = "V",
    simulated: bool = False,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Turn recordings into cleaned, whitened epochs in `out`, with a copy of their pictures.

    Everything is fitted on training trials. Finished participants are kept: after an
    interruption the same call continues, and a later call can add others.

    Parameters
    ----------
    recordings
        A file or a folder: BrainVision, EDF, BDF, EEGLAB, FIF, BIDS, or THINGS-EEG2's raw files.
        Or an `mne.Raw`, `mne.Epochs` or array; a list of one participant's; or a mapping from
        participants' names to those.
    events
        The event table: a file, a DataFrame, a list of dictionaries, or a mapping from events to
        pictures. By default, tables beside the recordings or the epochs' metadata.
    images
        The folder under which the pictures lie. By default the table's, or `stimuli/` in BIDS.
    subjects
        As for `open_dataset`.
    settings
        Fields of `PreprocessingSettings`, such as `{"highpass": 1, "reject": 100}`.
    ch_names, recorded_sfreq, recorded_tmin, unit
        For arrays, (channels, samples) or (epochs, channels, times): the rate in Hz, an epoch's
        first time in seconds, and `V`, `mV` or `uV`. A channel named like `stim` or `Marker0`
        holds the events.
    simulated
        Marks the data as simulated, in whole or in part.
    overwrite
        Whether a participant prepared from other input or settings may be replaced.

    Returns
    -------
    What `inspect` says of `out`, with the `settings` used and, under `recordings`, what was kept
    and dropped in each.
    """
    out, images = Path(out), Path(images) if images else None
    check_destination(out)
    place = Path(recordings) if isinstance(recordings, str | os.PathLike) else None
    if place and not place.exists():
        raise EEGSightError(f"{place} is missing. Give a recording, or a folder of them.")
    bids = None
    if place is None:
        sources = sources_in_memory(recordings, ch_names, recorded_sfreq, recorded_tmin, unit)
    elif not (sources := things_raw.find_sessions(place)):
        bids = find_bids_root(place)
        sources = sources_in_bids(bids, place) if bids else sources_in_files(place)
    names = choose_participants(subjects, {s.participant for s in sources}, place or "the data")

    pictures = None
    if place and isinstance(sources[0], things_raw.ThingsSource):
        chosen = build_settings(THINGS_EEG2_STEPS, settings or {})
        plans = [_things_plan(source) for source in sources if source.participant in names]
        assert sources[0].path is not None
        images = images or find_picture_folder(place, sources[0].path.absolute().parents[1])
    else:
        chosen = build_settings(_defaults(sources), settings or {})
        plans, pictures = _plan(sources, names, events, place, images, bids, out, chosen)
    preparations = [
        Preparation([plan for plan in plans if plan.source.participant == name], chosen)
        for name in names
    ]
    pending = [p for p in preparations if not _is_finished(p, out, simulated, overwrite)]
    _check_room(pending, out)

    out.mkdir(parents=True, exist_ok=True)
    with FileLock(out / LOCK_FILE):
        (out / MARK_FILE).touch()
        if pictures:
            copy_pictures(pictures, out)
        elif images:
            copy_things_pictures(images, out)
        try:
            for number, preparation in enumerate(pending, 1):
                log.info("Preprocessing %s (%d of %d)", preparation.name, number, len(pending))
                with replacing_folder(out / preparation.name) as folder:
                    preparation.write(folder, simulated)
        finally:
            if pictures:
                publish_catalogue(pictures.catalogue, out)
    reports = {name: read_record(out / name).reports for name in names}
    return inspect(out) | {
        "settings": chosen.model_dump(mode="json"),
        "recordings": [
            {"participant": name, **report.model_dump()}
            for name in names
            for report in reports[name]
        ],
    }


def _defaults(sources: Sequence[Source]) -> dict[str, Any]:
    """Epochs are taken as filtered, and may be shorter than the default."""
    epoched = [source.data for source in sources if source.is_epoched]
    if not epoched:
        return {}
    usual = PreprocessingSettings()
    tmin = max(usual.tmin, *(float(epochs.tmin) for epochs in epoched))
    tmax = min(usual.tmax, *(float(epochs.tmax) for epochs in epoched))
    filters = dict.fromkeys(("highpass", "lowpass")) if len(epoched) == len(sources) else {}
    return {"tmin": tmin, "tmax": tmax, **filters}


def _things_plan(source: Source) -> Plan:
    assert isinstance(source, things_raw.ThingsSource)
    samples, numbers = source.find_trials()
    if not numbers:
        raise EEGSightError(f"{source} has no picture in its stim row. Download it again.")
    return Plan(source, samples, np.array(numbers), np.full(len(samples), source.split == "test"))


def _plan(
    sources: Sequence[Source],
    names: Sequence[str],
    events: Any,
    place: Path | None,
    images: Path | None,
    bids: Path | None,
    out: Path,
    settings: PreprocessingSettings,
) -> tuple[list[Plan], Pictures]:
    """Everyone's tables decide the split, whichever participants are chosen."""
    for (participant, name), count in Counter((s.participant, s.name) for s in sources).items():
        if count > 1:
            raise EEGSightError(
                f"{participant} has {count} recordings named {name}. If they are one recording in "
                "several formats, give one file; otherwise rename them."
            )
    folder = place and (place if place.is_dir() else place.parent)
    if events is None and folder and not bids:
        events = find_table(folder, [f"events{suffix}" for suffix in TABLE_SUFFIXES])
    shared = None if events is None else open_table(events)
    is_enough = shared is not None and shared.places_trials
    own = [None if is_enough and not s.is_bids else own_table(s) for s in sources]
    tables = [table for table in (shared, *own) if table and table.has("picture")]
    if not tables:
        raise EEGSightError(
            f"No table says which pictures {sources[0]} shows. Give one with --events, with "
            f"columns headed event and picture. Its events are: {describe_markers(sources[0])}."
        )
    if shared and is_enough:
        tables = [shared]
    images = images or _usual_picture_folder(shared, folder, bids)
    pictures = catalogue_pictures(tables, images, out, settings)

    plans, unused = [], []
    for source, table in zip(sources, own, strict=True):
        if source.participant not in names:
            continue
        positions, shown = find_trials(source, table, shared, sources)
        ids = [pictures.ids[name] for name in shown]
        is_test = np.array([pictures.catalogue.splits[picture] == "test" for picture in ids])
        if ids:
            plans.append(Plan(source, positions, np.array(ids), is_test))
        else:
            unused.append(source)
    for source in unused:
        if not any(plan.source.participant == source.participant for plan in plans):
            listed = dict.fromkeys(
                r["event"] for t in tables for r in t.rows.values() if r["event"]
            )
            raise EEGSightError(
                f"{source} has none of the events of {tables[0].name} ({listing(listed)}). "
                f"Its own are: {describe_markers(source)}. Correct the table's event column, and "
                "its participant and recording columns if it has them."
            )
        log.warning("%s has no event with a picture, and is left out", source)
    return plans, pictures


def _usual_picture_folder(shared: Table | None, folder: Path | None, bids: Path | None) -> Path:
    if bids and (bids / "stimuli").is_dir():
        return bids / "stimuli"
    if usual := (shared and shared.folder) or folder:
        return usual
    raise EEGSightError("The pictures' folder is unknown. Give it as images.")


def _is_finished(preparation: Preparation, out: Path, simulated: bool, overwrite: bool) -> bool:
    folder = out / preparation.name
    for other in out.glob(f"[!.]*/{RECORD_FILE}"):
        if other.parent != folder and read_record(other.parent).simulated != simulated:
            raise EEGSightError(
                f"Of {other.parent} and {preparation.name}, one is simulated and one is recorded. "
                "Choose another --out."
            )
    if not folder.exists():
        return False
    if not (folder / RECORD_FILE).exists():
        raise EEGSightError(f"{folder} was not written by preprocess. Choose another --out.")
    if overwrite:
        return False
    record = read_record(folder)
    if (record.key, record.simulated) != (preparation.key, simulated):
        raise EEGSightError(
            f"{folder} was prepared from other recordings, events or settings. Choose another "
            "--out, or replace it with --overwrite."
        )
    return True


def _check_room(pending: Sequence[Preparation], out: Path) -> None:
    needed = sum(
        4 * len(plan.positions) * len(preparation.channels) * preparation.timing.n_times
        for preparation in pending
        for plans in preparation.recordings.values()
        for plan in plans
    )
    if free_bytes(out) < needed:
        raise EEGSightError(
            f"{out} needs {needed / 1e9:.1f} GB, and its disk has less free. "
            "Free some space, or choose another --out."
        )
