"""`share`: make an export, put it in its folder, and push it."""

import os
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path

from eegsight.errors import EEGSightError, check_choice, listing
from eegsight.figures.export import NEEDS_BROWSER, can_draw
from eegsight.files import replacing
from eegsight.installation import how_to_install
from eegsight.names import split_names
from eegsight.progress import log
from eegsight.sharing import card
from eegsight.sharing.pushing import CONTENTS, Space
from eegsight.sharing.screen import write_screen
from eegsight.sharing.servers import STUDY, write_docker, write_gradio
from eegsight.sharing.static import write_static
from eegsight.sharing.withholding import Policy, copy_study
from eegsight.study.reader import Study, open_study

KINDS = ("static", "docker", "gradio")
NOTICES = ("NOTICE*", "LICEN[CS]E*", "COPYING*", "GPL*")  # In a study's folder, for its pictures.


@dataclass(frozen=True)
class Export:
    """What `share` wrote. `size` is in bytes, and `url` is that of the Space, if it was pushed."""

    path: Path
    size: int
    included: list[str]
    left_out: list[str]
    url: str | None = None

    def __str__(self) -> str:
        lines = [f"Wrote {self.path} ({self.size / 1e6:.1f} MB)"]
        for heading, items in (("Included", self.included), ("Left out", self.left_out)):
            lines += [f"{heading}:", *(f"  {item}" for item in items)]
        return "\n".join(lines + [f"Pushed to {self.url}"] * bool(self.url))


def share(
    study: str | Path | Study,
    out: str | Path,
    *,
    kind: str = "static",
    push: str | None = None,
    public: bool = False,
    include: str | Sequence[str] | None = None,
    methods: str | Sequence[str] | None = None,
    title: str = "EEGSight",
) -> Export:
    """Write a self-contained Hugging Face Space into `out`, a new folder or an earlier export.

    Parameters
    ----------
    kind
        `static` is the Fusion lab and the report as plain files, `docker` the whole app, and
        `gradio` one screen that generates pictures.
    push, public
        The Space to upload to, as `OWNER/NAME`, and whether everyone may see it.
    include
        `eeg` adds recorded EEG, and `pictures` those that are not declared redistributable.
    methods
        By default all. Gradio shows one: the first of those with the most α values.
    """
    study, out, kind = open_study(study), Path(out).expanduser(), kind.lower()
    check_choice("kind of export", kind, KINDS)
    policy, chosen = _policy(study, kind, include), _choose(study, kind, methods)
    if out.is_file() or (any(out.glob("[!.]*")) and not (out / CONTENTS).exists()):
        raise EEGSightError(f"{out} is neither empty nor an earlier export. Choose a new --out.")
    if study.path.resolve().is_relative_to(out.resolve()):
        raise EEGSightError(f"{out} holds the study itself. Choose another --out.")
    if kind == "static" and not can_draw():
        raise EEGSightError(NEEDS_BROWSER)
    if kind == "gradio" and find_spec("gradio") is None:
        raise EEGSightError(f"--as gradio needs Gradio. {how_to_install('gradio')}")
    if public and push is None:
        raise EEGSightError("--public is about a Space. Add --push OWNER/NAME, or leave it out.")
    space = None if push is None else Space(push, public)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "export")
        export = replace(_build(study, folder, kind, chosen, policy, title), path=out)
        _deliver(folder, out)
        if space is None:
            return export
        log.info("Uploading %s to %s", out, push)
        # From the scratch folder, so that nothing else that lies in `out` is uploaded.
        return replace(export, url=space.push(folder, kind, needs_gpu=kind == "gradio"))


def _policy(study: Study, kind: str, include: str | Sequence[str] | None) -> Policy:
    asked = {name.lower() for name in split_names(include) or ()}
    for name in asked:
        check_choice("part to include named", name, ("eeg", "pictures"))
    return Policy(
        eeg=kind != "gradio" and (study.manifest.origin == "simulated" or "eeg" in asked),
        pictures=study.manifest.licence.redistributable or "pictures" in asked,
        generates=kind == "gradio",
    )


def _choose(study: Study, kind: str, methods: str | Sequence[str] | None) -> list[str]:
    if not study.methods:
        raise EEGSightError(f"{study.path} has no results yet. Run its command again to continue.")
    chosen, entries = split_names(methods) or study.methods, study.manifest.methods
    for name in chosen:
        check_choice("method", name, entries)
    if kind != "docker" and not any(entries[name].spaces for name in chosen):
        raise EEGSightError(
            f"--as {kind} needs latents, and {listing(chosen)} holds only finished pictures. "
            "Use --as docker."
        )
    if kind == "gradio":
        return [max(chosen, key=lambda n: (len(entries[n].fusion), len(entries[n].spaces)))]
    return chosen


def _build(
    study: Study, folder: Path, kind: str, methods: list[str], policy: Policy, title: str
) -> Export:
    folder.mkdir()
    copy = copy_study(
        study, (folder.parent if kind == "static" else folder) / STUDY, methods, policy
    )
    credit = card.picture_credit(copy, policy)
    if kind == "static":
        write_static(copy, folder, title, credit)
    elif kind == "docker":
        write_docker(folder)
    else:
        write_gradio(folder)
        write_screen(study, methods[0], folder, title, credit)
    for notice in (p for pattern in NOTICES for p in study.path.glob(pattern) if p.is_file()):
        shutil.copyfile(notice, folder / notice.name)
    included, left_out = card.included(copy, kind, policy), card.left_out(study, kind, policy)
    text = card.card(copy, kind, title, credit, {"Included": included, "Left out": left_out})
    (folder / "README.md").write_text(text, "utf-8", newline="\n")
    files = _files(folder)
    (folder / CONTENTS).write_text("\n".join(files), "utf-8")
    return Export(folder, sum((folder / f).stat().st_size for f in files), included, left_out)


def _deliver(folder: Path, out: Path) -> None:
    """What an earlier export wrote is removed first, as it may hold what this one leaves out."""
    if (out / CONTENTS).exists():
        earlier = set((out / CONTENTS).read_text("utf-8").splitlines())
        if others := [f for f in {*_files(folder)} - earlier - {CONTENTS} if (out / f).exists()]:
            raise EEGSightError(
                f"The export would replace {listing(sorted(others), 3)} in {out}, which the "
                "earlier export did not write. Move that away, or choose a new --out."
            )
        for file in earlier.intersection(_files(out)):
            (out / file).unlink()
            with suppress(OSError):  # Its folders go too, once they are empty.
                os.removedirs((out / file).parent)
    for file in (CONTENTS, *_files(folder)):
        with replacing(out / file, durable=False) as partial:
            shutil.copyfile(folder / file, partial)


def _files(folder: Path) -> list[str]:
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())
