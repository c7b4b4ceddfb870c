"""Commands that use a finished study: on new EEG, or in other software."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import eegsight
from eegsight.cli.options import Device, Json, parse_settings

commands = typer.Typer()


@commands.command()
def predict(
    study: Path,
    epochs: Annotated[Path, Argument(help="FIF or EEGLAB epochs, .npy, .npz, or a layout's file.")],
    gallery: Annotated[
        Path | None, Option(metavar="DIR", help="Pictures to rank. The test pictures by default.")
    ] = None,
    method: Annotated[str | None, Option(help="Needed where the study has several.")] = None,
    subject: Annotated[str | None, Option(help="Whose model to use.")] = None,
    average: Annotated[bool, Option("--average", help="All trials show one picture.")] = False,
    top: Annotated[int, Option(min=1, help="How many candidates to list.")] = 5,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="A new folder for reconstructions.")
    ] = None,
    decoder: Annotated[str | None, Option(help="preview, nearest, vae or unclip.")] = None,
    model: Annotated[str | None, Option(help="A hub id or folder for vae or unclip.")] = None,
    channels: Annotated[str | None, Option(help="Of a bare array: names, with commas.")] = None,
    sfreq: Annotated[float | None, Option(help="Of a bare array, in Hz.")] = None,
    tmin: Annotated[float | None, Option(help="Of a bare array: its start, in seconds.")] = None,
    unit: Annotated[str, Option(help="Of a bare array: V, mV or uV.")] = "V",
    settings: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Such as clip_model=FOLDER.")
    ] = None,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Decode new EEG with a stored model."""
    from eegsight.cli.output import show_prediction
    from eegsight.files import replacing
    from eegsight.names import split_names

    if out is not None and (out.is_file() or any(out.glob("[!.]*"))):
        raise eegsight.EEGSightError(f"{out} is not empty. Choose a new folder for --out.")
    prediction = eegsight.predict(
        study,
        epochs,
        method=method,
        subject=subject,
        settings=parse_settings(settings),
        device=device,
        gallery=gallery,
        average=average,
        ch_names=split_names(channels),
        sfreq=sfreq,
        tmin=tmin,
        unit=unit,
    )
    if out is not None:
        kind, pictures = prediction.reconstructions(decoder, model, device)
        for query, picture in enumerate(pictures):
            with replacing(out / f"{query:03d}.png") as partial:
                picture.save(partial)
        origin = prediction.result.study.manifest.origin
        (out / "origin.txt").write_text(f"{kind}, by a model fitted on {origin} EEG.\n", "utf-8")
    show_prediction(prediction.top(top), as_json)


@commands.command()
def export(study: Path, out: Annotated[Path, Option(metavar="DIR", help="A new folder.")]) -> None:
    """Write the embeddings and every picture's scores, with their labels."""
    print(f"Wrote {eegsight.export(study, out)}")
