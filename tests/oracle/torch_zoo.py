"""Architectures from transformers, diffusers and timm, built small from their configs."""

import diffusers
import timm
import torch
import transformers
from torch.utils._pytree import tree_leaves

WIDTHS = {
    "vocab_size": 199,
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 128,
    "pad_token_id": 0,
}
DECODER = {**WIDTHS, "num_key_value_heads": 2, "head_dim": 8}


def draw_tokens(n):
    return torch.randint(3, 199, (2, n))


def labelled(n):
    tokens = draw_tokens(2 * n)
    return {"input_ids": tokens, "labels": tokens.masked_fill(tokens % 5 == 0, -100)}


def padded(n):
    tokens = draw_tokens(2 * n)
    tokens[1, -3:] = 0
    return {"input_ids": tokens, "attention_mask": (tokens > 0).long()}


def picture(name, scale=2, channels=3):
    return lambda n: {name: torch.randn(2, channels, scale * n, scale * n)}


def from_hub(name, **config):
    model = getattr(transformers, name)
    return lambda: model(model.config_class(**config))


def from_timm(name, **config):
    return lambda: timm.create_model(name, **config), picture("x", 4)


def make_decoder():
    return diffusers.AutoencoderKL(
        block_out_channels=(16, 32),
        down_block_types=("DownEncoderBlock2D",) * 2,
        up_block_types=("UpDecoderBlock2D",) * 2,
        norm_num_groups=4,
    ).decoder


def make_unet():
    return diffusers.UNet2DConditionModel(
        block_out_channels=(16, 32),
        layers_per_block=1,
        down_block_types=("CrossAttnDownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "CrossAttnUpBlock2D"),
        cross_attention_dim=16,
        norm_num_groups=4,
        attention_head_dim=4,
    )


def denoising(n):
    return {
        "sample": torch.randn(1, 4, n, n),
        "timestep": torch.tensor([5]),
        "encoder_hidden_states": torch.randn(1, 5, 16),
    }


SPEECH = {
    f"{side}_{key}": value
    for side in ("encoder", "decoder")
    for key, value in {"layers": 1, "attention_heads": 4, "ffn_dim": 128}.items()
} | {"d_model": 32, "vocab_size": 199, "pad_token_id": 0}

# How to build each, and its arguments at a size.
ZOO = {
    "llama": (from_hub("LlamaForCausalLM", **DECODER), labelled),
    "qwen3": (from_hub("Qwen3ForCausalLM", **DECODER), labelled),
    "gemma2": (from_hub("Gemma2ForCausalLM", **DECODER, sliding_window=12), labelled),
    "neox": (from_hub("GPTNeoXForCausalLM", **WIDTHS), labelled),
    "gpt2": (from_hub("GPT2LMHeadModel", **WIDTHS), labelled),
    "bert": (from_hub("BertModel", **WIDTHS), padded),
    "roberta": (from_hub("RobertaForMaskedLM", **WIDTHS), labelled),
    "t5": (
        from_hub(
            "T5ForConditionalGeneration",
            vocab_size=199,
            d_model=32,
            d_kv=8,
            d_ff=128,
            num_layers=1,
            num_heads=4,
            decoder_start_token_id=0,
        ),
        labelled,
    ),
    "whisper": (
        from_hub("WhisperModel", **SPEECH, max_source_positions=40),
        lambda n: {"input_features": torch.randn(2, 80, 80), "decoder_input_ids": draw_tokens(n)},
    ),
    "poolformer": (
        from_hub("PoolFormerModel", depths=[1, 1, 1, 1], hidden_sizes=[8, 16, 16, 16]),
        picture("pixel_values", 4),
    ),
    "vae": (make_decoder, picture("sample", 1, 4)),
    "unet": (make_unet, denoising),
    "resnet": from_timm("test_resnet"),
    "convnext": from_timm("test_convnext"),
    "efficientnet": from_timm("test_efficientnet"),
    "vit": from_timm("test_vit", dynamic_img_size=True, depth=2),
}


def list_results(output):
    return [x for x in tree_leaves(output) if torch.is_tensor(x) and x.is_floating_point()]


def take_step(model, arguments):
    """The results, the gradients and the buffers after one seeded step."""
    torch.manual_seed(1)
    model.zero_grad()
    results = list_results(model(**arguments))
    if torch.is_grad_enabled():
        loss = results[0] if results[0].ndim == 0 else sum(x.sin().mean() for x in results)
        loss.backward()
    gradients = {name: x.grad for name, x in model.named_parameters() if x.grad is not None}
    return [x.detach() for x in results], gradients, dict(model.named_buffers())
