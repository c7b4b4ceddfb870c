import numpy as np
import pytest
import torch
from PIL import Image

from eegsight import EEGSightError
from eegsight.data.pictures import PictureSet, pictures_in_folder_order
from eegsight.decode.vae import VAEDecoder
from eegsight.models.metrics import ranks, similarity
from eegsight.targets import encoders
from eegsight.targets.extraction import Extractor
from eegsight.targets.spaces import PRESETS
from tests import tiny_models


@pytest.fixture
def pictures(small):
    return pictures_in_folder_order(small / "test_images")


def test_paper_targets_equal_the_pipelines_own(unclip_folder, pictures):
    pipeline = tiny_models.unclip_pipeline()
    spaces = {k: space.with_model(str(unclip_folder)) for k, space in PRESETS["paper"].items()}
    two = PictureSet(pictures.folder, pictures.ids[:2])
    clip, vae = (Extractor(space)(two) for space in spaces.values())
    picture = Image.open(two.folder / two.ids[1])
    pixels = (
        torch.tensor(np.array(picture.resize((768, 768), Image.LANCZOS))).permute(2, 0, 1) / 255
    )
    with torch.no_grad():
        processed = pipeline.feature_extractor(images=picture, return_tensors="pt").pixel_values
        embedding = pipeline.image_encoder(processed).image_embeds[0]
        latent = pipeline.vae.encode(pixels[None]).latent_dist.mode()
        decoded = pipeline.vae.decode(latent).sample[0].clamp(0, 1).permute(1, 2, 0) * 255
    np.testing.assert_allclose(clip[1], embedding, atol=1e-4)
    assert vae.shape == (2, 4, 96, 96)
    np.testing.assert_allclose(vae[1], latent[0], atol=1e-4)
    np.testing.assert_allclose(
        next(VAEDecoder(spaces["vae"], "cpu")(latent.numpy())), decoded, atol=0.6
    )


def test_the_real_vae_gives_the_picture_back(pictures):
    space, one = PRESETS["laptop"]["vae"], PictureSet(pictures.folder, pictures.ids[:1])
    latents = Extractor(space)(one)
    (decoded,) = VAEDecoder(space, "cpu")(latents)
    original = Image.open(one.folder / one.ids[0]).resize((128, 128))
    assert latents.shape == (1, 4, 16, 16)
    assert np.abs(np.asarray(decoded, float) - np.asarray(original)).mean() < 6


def test_zero_shot_accuracy_on_things(reference_data):
    import open_clip

    pictures = pictures_in_folder_order(reference_data / "things/test_images")
    space = PRESETS["laptop"]["clip"]
    model = open_clip.create_model(f"hf-hub:{space.model}").eval()
    tokens = open_clip.get_tokenizer(f"hf-hub:{space.model}")(
        [f"a photo of a {c}" for c in pictures.concepts]
    )
    with torch.no_grad():
        texts = model.encode_text(tokens).numpy()
    found = ranks(similarity(Extractor(space)(pictures), texts, None))
    assert ((found <= 1).mean(), (found <= 5).mean()) == pytest.approx((0.910, 0.990))


def test_only_missing_pictures_are_encoded(tiny, pictures, monkeypatch, tmp_path):
    monkeypatch.setenv("EEGSIGHT_CACHE", str(tmp_path / "cache"))
    encoded, load = [], encoders.load_encoder

    def counting(space, device):
        encoder = load(space, device)
        # A batch is filled up with repeats of its last picture.
        return encoders.Encoder(
            encoder.prepare, lambda x: encoded.extend(x.unique(dim=0)) or encoder.encode(x)
        )

    monkeypatch.setattr(encoders, "load_encoder", counting)
    space = PRESETS["laptop"]["clip"].with_model(tiny["clip_model"])
    some = Extractor(space)(PictureSet(pictures.folder, pictures.ids[3::-1]))
    everything = Extractor(space)(pictures)
    assert len(encoded) == 6
    np.testing.assert_array_equal(everything[3::-1], some)

    Image.new("RGB", (9, 9)).save(pictures.folder / pictures.ids[0])
    changed = Extractor(space)(PictureSet(pictures.folder, pictures.ids))
    assert len(encoded) == 7
    assert not np.allclose(changed[0], everything[0])


def test_the_key_covers_preprocessing_and_weights(tiny, unclip_folder):
    space = PRESETS["laptop"]["vae"]
    local = space.with_model(tiny["vae_model"])
    variants = [
        space,
        local,
        space.model_copy(update={"pixel_range": (0, 1)}),
        space.model_copy(update={"size": 64}),
    ]
    assert len({variant.key for variant in variants}) == 4
    assert tiny["vae_model"] not in local.model_dump_json()


@pytest.mark.parametrize("role", ["clip", "vae"])
def test_a_model_that_does_not_load_names_the_alternatives(role, pictures, tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(EEGSightError, match=f"empty could not be loaded.*{role}_model.*--preset"):
        Extractor(PRESETS["laptop"][role].with_model(str(tmp_path / "empty")))(pictures)
