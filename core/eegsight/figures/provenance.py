"""A result's pipeline (TDE-Net, figure 1), origin and settings, as plain text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from eegsight.analysis.scores import pcc_spaces
from eegsight.decode.rescaling import BATCH_CAVEAT, depends_on_batch
from eegsight.decode.stored import decode_entry
from eegsight.study.reader import Result

Step = tuple[str, str, str]  # Title, detail, and the space it serves, if only one.


def origin_mark(result: Result) -> str:
    return f"{result.study.manifest.origin.capitalize()} EEG."


def batch_mark(results: Sequence[Result]) -> str:
    """What must be said wherever these results' pictures are shown or scored; often nothing."""
    names = dict.fromkeys(result.name for result in results if depends_on_batch(result))
    return f"{', '.join(names)}: {BATCH_CAVEAT}" if names else ""


def marks(results: Sequence[Result]) -> str:
    return f"{origin_mark(results[0])} {batch_mark(results)}".strip()


def pipeline_stages(result: Result) -> list[list[Step]]:
    """Columns of steps from EEG to pictures, with this result's own sizes and α."""
    method, entry = result.method, result.entry
    if entry.window is None:
        return []
    start, stop = (round(1000 * edge) for edge in entry.window)
    eeg = [("EEG", f"{len(entry.channels)} electrodes, {start} to {stop} ms", "")]
    if not pcc_spaces(result):
        label = method.arms[method.main_arm].label
        shared = ("Learned space", f"{_shape(result, 'clip')} values, shared with pictures", "clip")
        return [eeg, [("EEG encoder", label, "")], [shared], [("Meaning", "Ranking", "clip")]]
    streams = {name for space in method.spaces for name in method.streams(space)}
    described = {
        "structural": (
            "Graph stream",
            "Electrode graph per trial, five GCN layers, beside the raw EEG",
            "vae",
        ),
        "anchor": ("Linear anchor", "The averaged epoch itself", ""),
        "semantic": (
            "Semantic stream",
            "Channel weights, three temporal scales, depth attention",
            "clip",
        ),
        "encoder": ("Further stream", f"The {method.settings.get('stream_encoder')} encoder", ""),
    }
    uses = {
        "vae": ("Structure", "VAE decode and linear preview"),
        "clip": ("Meaning", "Ranking and nearest pictures"),
    }
    spaces = [space for space in uses if space in method.spaces]
    stages = [
        eeg,
        [step for name, step in described.items() if name in streams],
        [(f"Ridge to {s.upper()}", f"{_shape(result, s)} values", s) for s in spaces],
        [
            (f"Fusion, α = {method.fusion[s].alpha:.2f}", "α · anchor + (1 − α) · stream", s)
            for s in spaces
            if s in method.fusion
        ],
        [(*uses[s], s) for s in spaces],
    ]
    if decode_entry(result, method.main_arm, "unclip"):
        stages.append([("Stable UnCLIP", "VAE latent as the start, CLIP as the condition", "")])
    return [stage for stage in stages if stage]


def provenance(result: Result) -> list[tuple[str, str]]:
    manifest, method, entry = result.study.manifest, result.method, result.entry
    licence = manifest.licence
    sharing = "redistributable" if licence.redistributable else "not to be redistributed"
    origins = {
        "simulated": "Simulated. It shows that the pipeline recovers a planted signal, and says "
        "nothing about which method is better on recorded EEG.",
        "recorded": "Recorded.",
    }
    rows = [
        ("EEG", origins[manifest.origin]),
        ("Protocol", method.protocol),
        ("Participants", ", ".join(result.study.subjects(result.name))),
        (
            "Training pictures",
            f"{manifest.train.count:,}" if manifest.train and entry.fitted_on else "",
        ),
        ("Test pictures", f"{manifest.test.count:,}"),
        ("Repetitions averaged", str(entry.repetitions or "not stated")),
        (
            "Picture licence",
            ". ".join(filter(None, (f"{licence.name}, {sharing}", licence.credit))),
        ),
        *((f"{space.upper()} space", _space(result, space)) for space in method.spaces),
        *(
            (f"α {s.upper()}", f"{f.alpha:.2f}, chosen on {', '.join(f.chosen_on)}")
            for s, f in method.fusion.items()
        ),
        *(
            (f"{role.rpartition('.')[2].capitalize()} view", own.model)
            for role, own in method.views.items()
        ),
        ("Captions", method.captions.source if method.captions else ""),
        ("Fitted on", ", ".join(entry.fitted_on)),
        ("Data fingerprint", f"{entry.fingerprint} ({result.subject})"),
        ("Versions", ", ".join(f"{name} {number}" for name, number in method.versions.items())),
        ("Pictures", batch_mark([result])),
        *(("Note", text) for text in entry.notes),
    ]
    return [row for row in rows if row[1]]


def flat_settings(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Settings under the names that `--set` takes."""
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from flat_settings(value, f"{prefix}{key}.")
        elif value is not None:
            yield (
                prefix + key,
                ", ".join(map(str, value)) if isinstance(value, list) else str(value),
            )


def _shape(result: Result, space: str) -> str:
    return " × ".join(f"{size:,}" for size in result.targets(space).shape)


def _space(result: Result, name: str) -> str:
    space = result.targets(name).space
    pixels = f", {space.size} px in {list(space.pixel_range)}" if space.pixel_range else ""
    layer = "" if space.kind == "imported" else f", {space.layer}"
    return f"{space.model}{layer}{pixels}; {_shape(result, name)} values"
