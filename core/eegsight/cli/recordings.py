"""Commands that read, prepare and simulate recordings."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import eegsight
from eegsight.cli.options import Device, Images, Json

commands = typer.Typer()


@commands.command()
def inspect(data: Path, images: Images = None, as_json: Json = False) -> None:
    """Say what a folder of recordings holds."""
    _show(eegsight.inspect(data, images), as_json)


def _step(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, rich_help_panel="Steps")


@commands.command()
def preprocess(
    raw: Annotated[
        Path,
        Argument(help="A file or folder: BrainVision, EDF, BDF, EEGLAB, FIF, BIDS, THINGS-EEG2."),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder, or one to add to.")],
    events: Annotated[
        Path | None, Option(metavar="FILE", help="A CSV or TSV table of events and pictures.")
    ] = None,
    images: Annotated[
        Path | None, Option(metavar="DIR", help="Where the pictures lie; else beside the table.")
    ] = None,
    subjects: Annotated[str | None, Option(help="Such as 1,2. All by default.")] = None,
    channels: Annotated[str | None, _step("NAMES", "all, posterior, or O1,Oz,O2.")] = None,
    montage: Annotated[str | None, _step("NAME", "One of MNE's, such as biosemi64.")] = None,
    highpass: Annotated[str | None, _step("HZ", "0.1 by default, or none.")] = None,
    lowpass: Annotated[str | None, _step("HZ", "40 by default, or none.")] = None,
    bads: Annotated[str | None, _step("NAMES", "To interpolate: auto, none, or T7,T8.")] = None,
    reference: Annotated[str | None, _step("NAMES", "auto, average, none, or TP9,TP10.")] = None,
    tmin: Annotated[float | None, _step("SECONDS", "The epoch's start, −0.2 by default.")] = None,
    tmax: Annotated[float | None, _step("SECONDS", "The epoch's end, 0.8 by default.")] = None,
    baseline: Annotated[bool | None, _step("", "Subtract the mean before onset.")] = None,
    reject: Annotated[str | None, _step("MICROVOLTS", "Peak to peak, or auto, or none.")] = None,
    sfreq: Annotated[str | None, _step("HZ", "The highest rate, 250 by default, or none.")] = None,
    whiten: Annotated[bool | None, _step("", "Normalise the noise of each recording.")] = None,
    test_share: Annotated[
        float | None, Option(help="Of concepts, without a split column. 0.2 by default.")
    ] = None,
    seed: Annotated[int | None, Option(help="For the choice of those concepts.")] = None,
    simulated: Annotated[bool, Option("--simulated", help="Mark the data as simulated.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace participants prepared differently.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Turn recordings into whitened epochs. THINGS-EEG2's raw files get the published steps."""
    steps = {
        "channels": channels,
        "montage": montage,
        "highpass": highpass,
        "lowpass": lowpass,
        "bads": bads,
        "reference": reference,
        "tmin": tmin,
        "tmax": tmax,
        "baseline": baseline,
        "reject": reject,
        "sfreq": sfreq,
        "whiten": whiten,
        "test_share": test_share,
        "seed": seed,
    }
    summary = eegsight.preprocess(
        raw,
        out,
        events=events,
        images=images,
        subjects=subjects,
        settings={name: value for name, value in steps.items() if value is not None},
        simulated=simulated,
        overwrite=overwrite,
    )
    _show(summary, as_json)


@commands.command()
def simulate(
    pictures: Annotated[Path, Option(metavar="DIR", help="Pictures, in a folder per concept.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder.")],
    subjects: Annotated[int, Option(help="How many participants.")] = 4,
    repetitions: Annotated[int, Option(help="Per training picture.")] = 4,
    test_repetitions: Annotated[int, Option(help="Per test picture.")] = 80,
    noise: Annotated[float, Option(help="Background amplitude, relative to the default.")] = 1.0,
    seed: int = 0,
    network: Annotated[str | None, Option(help="A timm model: hub id or folder.")] = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Write simulated participants in the THINGS-EEG2 layout."""
    eegsight.simulate(
        pictures,
        out,
        subjects=subjects,
        repetitions=repetitions,
        test_repetitions=test_repetitions,
        noise=noise,
        seed=seed,
        network=network,
        device=device,
    )
    _show(eegsight.inspect(out), as_json)


def _show(found: dict[str, Any], as_json: bool) -> None:
    from eegsight.cli.output import console, show_inspection

    show_inspection(found, as_json)
    if as_json:
        return
    for report in found.get("recordings", ()):
        line = "{participant}, {recording}: kept {kept} of {found} trials".format(**report)
        line += "".join(f"; {count} {reason}" for reason, count in report["dropped"].items())
        if report["bad_channels"]:
            line += f"; interpolated {', '.join(report['bad_channels'])}"
        console.print(line)
    for note in found["notes"]:
        console.print("Note:", note)
