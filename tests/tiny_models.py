"""Real model classes with small random weights, saved as their libraries save them."""

import json

import torch
from safetensors.torch import save_file


def open_clip_model(folder, seed=0):
    import open_clip

    config = {
        "embed_dim": 32,
        "vision_cfg": {
            "image_size": 32,
            "layers": 1,
            "width": 64,
            "patch_size": 16,
            "pool_type": "avg",
        },
        "text_cfg": {
            "context_length": 77,
            "vocab_size": 49408,
            "width": 16,
            "heads": 2,
            "layers": 1,
        },
    }
    torch.manual_seed(seed)
    folder.mkdir()
    save_file(open_clip.CLIP(**config).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config}))
    return folder


def vae():
    from diffusers import AutoencoderKL

    torch.manual_seed(0)
    return AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(4,) * 4,
        norm_num_groups=1,
        mid_block_add_attention=False,
    ).eval()


def unclip_pipeline():
    import diffusers
    import transformers
    from diffusers.pipelines.stable_diffusion import StableUnCLIPImageNormalizer

    torch.manual_seed(0)
    sizes = {
        "hidden_size": 32,
        "projection_dim": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 4,
        "intermediate_size": 37,
    }
    vocabulary = {"<|startoftext|>": 0, "<|endoftext|>": 1}
    return diffusers.StableUnCLIPImg2ImgPipeline(
        feature_extractor=transformers.CLIPImageProcessor(crop_size=32, size=32),
        image_encoder=transformers.CLIPVisionModelWithProjection(
            transformers.CLIPVisionConfig(image_size=32, patch_size=8, **sizes)
        ).eval(),
        image_normalizer=StableUnCLIPImageNormalizer(embedding_dim=32),
        image_noising_scheduler=diffusers.DDPMScheduler(beta_schedule="squaredcos_cap_v2"),
        tokenizer=transformers.CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=77),
        text_encoder=transformers.CLIPTextModel(
            transformers.CLIPTextConfig(vocab_size=8, bos_token_id=0, eos_token_id=1, **sizes)
        ).eval(),
        unet=diffusers.UNet2DConditionModel(
            sample_size=8,
            down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
            up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
            block_out_channels=(32, 32),
            norm_num_groups=4,  # With a group per channel, the norms would erase the condition.
            layers_per_block=1,
            attention_head_dim=(2, 4),
            cross_attention_dim=32,
            class_embed_type="projection",
            projection_class_embeddings_input_dim=64,
        ).eval(),
        scheduler=diffusers.PNDMScheduler(
            beta_schedule="scaled_linear",
            beta_start=0.00085,
            beta_end=0.012,
            prediction_type="v_prediction",
            skip_prk_steps=True,
            steps_offset=1,
        ),
        vae=vae(),
    )


def cn_clip(folder):
    """The authors' checkpoint layout. Returns the image tower, BERT and the text projection."""
    import transformers
    from open_clip.modified_resnet import ModifiedResNet

    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "a", "dog", "[MASK]"]
    visual = ModifiedResNet((1, 2, 1, 1), 16, heads=2, width=4).eval()
    for name, value in visual.state_dict().items():
        if "bn" in name and value.ndim:  # Fresh norms would hide a wrong fold.
            value.uniform_(0.5, 1.5)
    sizes = {"hidden_size": 64, "num_attention_heads": 1, "intermediate_size": 256}
    bert = transformers.BertModel(
        transformers.BertConfig(vocab_size=7, num_hidden_layers=3, **sizes)
    )
    projection = torch.randn(64, 16)
    state = {
        **{f"visual.{name}": value for name, value in visual.state_dict().items()},
        **{f"bert.{name}": value for name, value in bert.state_dict().items()},
        "text_projection": projection,
        "logit_scale": torch.ones(()),
    }
    folder.mkdir()
    saved = {"epoch": 1, "state_dict": {f"module.{name}": value for name, value in state.items()}}
    torch.save(saved, folder / "clip_cn_rn50.pt")
    (folder / "vocab.txt").write_text("\n".join(words))
    return visual, bert.eval(), projection


def _chat(image_tokens):
    """A word-level tokenizer, a chat template, and the sizes of a language model for them."""
    import tokenizers
    import transformers

    words = ["<pad>", "<unk>", "<end>", *image_tokens, *(f"word{n}" for n in range(200))]
    splitter = tokenizers.Tokenizer(
        tokenizers.models.WordLevel({w: n for n, w in enumerate(words)}, "<unk>")
    )
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=splitter,
        pad_token="<pad>",
        eos_token="<end>",
        extra_special_tokens=image_tokens,
    )
    template = (
        "{% for part in messages[0].content %}{% if part.type == 'image' %}"
        + "".join(image_tokens)
        + "{% else %} {{ part.text }}{% endif %}{% endfor %}"
        + "{% if add_generation_prompt %} word0{% endif %}"
    )
    sizes = {
        "hidden_size": 16,
        "intermediate_size": 16,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    text = {
        "vocab_size": len(words),
        "num_key_value_heads": 2,
        "pad_token_id": 0,
        "initializer_range": 0.5,
    }
    torch.manual_seed(0)
    return tokenizer, template, sizes, sizes | text | {"bos_token_id": None, "eos_token_id": 2}


def llava(folder):
    import transformers

    tokenizer, template, sizes, text = _chat(["<image>"])
    config = transformers.LlavaConfig(
        vision_config=transformers.CLIPVisionConfig(image_size=16, patch_size=8, **sizes),
        text_config=transformers.LlamaConfig(**text),
        image_token_index=3,
    )
    transformers.LlavaForConditionalGeneration(config).save_pretrained(folder)
    transformers.LlavaProcessor(
        transformers.CLIPImageProcessor(size=16, crop_size=16),
        tokenizer,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=template,
    ).save_pretrained(folder)


def qwen2_vl(folder):
    import transformers

    tokenizer, template, _, text = _chat(["<|vision_start|>", "<|image_pad|>", "<|vision_end|>"])
    config = transformers.Qwen2VLConfig(
        text_config=text
        | {"rope_parameters": {"rope_type": "default", "mrope_section": [2, 1, 1]}},
        vision_config={"depth": 1, "embed_dim": 16, "hidden_size": 16, "num_heads": 2},
        vision_start_token_id=3,
        image_token_id=4,
        vision_end_token_id=5,
    )
    transformers.Qwen2VLForConditionalGeneration(config).save_pretrained(folder)
    transformers.Qwen2VLProcessor(
        transformers.Qwen2VLImageProcessor(),
        tokenizer,
        transformers.Qwen2VLVideoProcessor(),
        chat_template=template,
    ).save_pretrained(folder)


def dinov2(folder):
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2}
    config = transformers.Dinov2Config(image_size=28, initializer_range=0.2, **sizes)
    transformers.Dinov2Model(config).save_pretrained(folder)
    transformers.BitImageProcessor(size={"shortest_edge": 32}, crop_size=28).save_pretrained(folder)
    return folder
