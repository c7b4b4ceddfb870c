"""Pictures from a study's latents."""

from collections.abc import Iterable
from pathlib import Path

from eegsight.data.pictures import to_webp
from eegsight.decode.rescaling import rescaler
from eegsight.decode.stored import decode_name, stored_decodes
from eegsight.progress import log, track
from eegsight.study.change import changing, store
from eegsight.study.decodes import DecodeEntry
from eegsight.study.reader import Result, Study
from eegsight.study.storage import pack_pictures
from eegsight.study.writer import PICTURE_SIDE
from eegsight.targets.spaces import LatentSpace


def add_vae_decodes(study: Path, name: str, space: LatentSpace, device: str) -> None:
    missing = {
        (result.subject, decode_name(result, arm)): (result, arm)
        for result in Study(study).results(name)
        for arm in result.method.arms
        if stored_decodes(result, arm) is None
    }
    if not missing:
        return
    from eegsight.decode.vae import VAEDecoder

    log.info(
        "Decoding %d sets of pictures with the VAE (--set decode=false skips this)", len(missing)
    )
    decoder = VAEDecoder(space, device)
    for (subject, decode), (result, arm) in missing.items():
        latents = rescaler(result, arm, "vae")(result.latents(arm, "vae"))
        latents = latents.reshape(-1, *result.targets("vae").shape)
        pictures = track(decoder(latents), f"{subject}: decoding {decode}", len(latents))
        encoded = (to_webp(picture, PICTURE_SIDE) for picture in pictures)
        add_decodes(result, arm, encoded)


def add_decodes(result: Result, arm: str, pictures: Iterable[bytes]) -> None:
    study, decode, packed = result.study.path, decode_name(result, arm), pack_pictures(pictures)
    with changing(study) as manifest:
        file = store(study, "pictures", f"{result.name}-{result.subject}-{decode}", ".zip", packed)
        entry = DecodeEntry(weights=result.weights(arm, "vae").tolist(), pictures=file)
        manifest.methods[result.name].results[result.subject].decodes[decode] = entry
