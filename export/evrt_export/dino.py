"""A timm vision transformer as the saliency method's feature extractor."""

import copy
from pathlib import Path
from typing import Any, cast

import timm
import torch
from timm.models.vision_transformer import VisionTransformer, checkpoint_filter_fn
from torch import nn
from torch.nn import functional

from evrt import bundle
from evrt.errors import InputError, MissingError
from evrt_export.graph import export_graph
from evrt_export.weights import load_weights, read_weights

DEFAULT_VIT = "vit_small_patch16_224.dino"
TUNED_BLOCKS = 2


class PatchFeatures(nn.Module):
    """From an RGB image of 0 to 255, whose sides are whole patches, to two unit vectors for each patch.

    The keys of the last attention layer make the graph, and the output tokens carry masks between frames.
    """

    mean: torch.Tensor
    deviation: torch.Tensor

    def __init__(self, vit: VisionTransformer) -> None:
        super().__init__()
        self.vit: Any = vit.eval().requires_grad_(False)
        self.patch = vit.patch_embed.patch_size[0]
        self.tuned: nn.Module | None = None
        colours = getattr(vit, "pretrained_cfg", {"mean": (0.5,) * 3, "std": (0.5,) * 3})
        self.register_buffer("mean", 255 * torch.tensor(colours["mean"]).view(3, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(colours["std"]).view(3, 1, 1))

    def start_tuning(self) -> nn.Module:
        """Give the tokens their own trainable copy of the last blocks, so that the keys stay as they are."""
        self.tuned = copy.deepcopy(self.vit.blocks[-TUNED_BLOCKS:]).requires_grad_(True)
        return self.tuned

    def trunk(self, image: torch.Tensor) -> torch.Tensor:
        """The input of the blocks that can be tuned."""
        vit = self.vit
        patches = vit.patch_embed.proj((image - self.mean) / self.deviation)
        prefix = [token for token in (vit.cls_token, vit.reg_token) if token is not None]
        placed = 0 if vit.no_embed_class else vit.num_prefix_tokens
        # timm's own resize is antialiased, which TensorRT refuses and DINO did not use.
        places = vit.pos_embed[:, placed:].transpose(1, 2).unflatten(2, vit.patch_embed.grid_size)
        patches = patches + functional.interpolate(places, patches.shape[2:], mode="bicubic")
        if placed:
            prefix = [torch.cat(prefix, 1) + vit.pos_embed[:, :placed]]
        hidden = torch.cat([*prefix, vit.patch_embed.norm(patches.flatten(2).transpose(1, 2))], 1)
        return vit.blocks[:-TUNED_BLOCKS](vit.norm_pre(hidden))

    def tokens(self, hidden: torch.Tensor) -> torch.Tensor:
        """The patches' tokens, from the output of the last block."""
        return self._unit_patches(self.vit.norm(hidden))

    def forward(self, image: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        shared, last = self.trunk(image), self.vit.blocks[-1]
        hidden = self.vit.blocks[-TUNED_BLOCKS:-1](shared)
        depth = self.vit.embed_dim
        keys = last.attn.qkv(last.norm1(hidden))[..., depth : 2 * depth]
        return self._unit_patches(keys), self.tokens(self.tuned(shared) if self.tuned else last(hidden))

    def _unit_patches(self, features: torch.Tensor) -> torch.Tensor:
        return functional.normalize(features[0, self.vit.num_prefix_tokens :], dim=1)


def load_vit(name: str = DEFAULT_VIT, checkpoint: Path | None = None) -> VisionTransformer:
    """timm's model of that name, with the weights of a local file or else those on Hugging Face."""
    name = name.removeprefix("hf-hub:").removeprefix("timm/")
    try:
        vit = timm.create_model(name, num_classes=0)
    except (RuntimeError, ValueError, AssertionError) as error:
        raise InputError(f"timm has no model '{name}'. Name a ViT, such as {DEFAULT_VIT}.") from error
    if not (
        isinstance(vit, VisionTransformer)
        and isinstance(vit.patch_embed, timm.layers.PatchEmbed)
        and vit.pos_embed is not None
    ):
        raise InputError(f"{name} is not a plain vision transformer. Name one, such as {DEFAULT_VIT}.")
    if checkpoint:
        weights = checkpoint_filter_fn(read_weights(checkpoint), vit)
        backbone = {key: value for key, value in weights.items() if not key.startswith("head.")}
        load_weights(vit, backbone, f"{checkpoint} does not hold a {name}. Name its model with --backbone.")
        return vit
    try:
        return cast(VisionTransformer, timm.create_model(name, pretrained=True, num_classes=0))
    except Exception as error:  # The hub's and its HTTP client's errors share no base class.
        raise MissingError(
            f"The weights of timm/{name} did not download from Hugging Face ({type(error).__name__}).\n"
            "Fetch its model.safetensors elsewhere and run: evrt export dino --checkpoint FILE"
        ) from error


def export_vit(features: PatchFeatures, folder: Path) -> bundle.Bundle:
    """Write the bundle, for images of any size."""
    example = torch.zeros(1, 3, 3 * features.patch, 5 * features.patch)
    outputs = ["keys", "tokens"]
    graph = export_graph(features, {"image": example}, outputs, {"image": {2: "height", 3: "width"}})
    source = getattr(features.vit, "pretrained_cfg", {})
    manifest = {
        "kind": "dino",
        "inputs": ["image"],
        "outputs": outputs,
        "patch": features.patch,
        "depth": features.vit.embed_dim,
        "backbone": source.get("hf_hub_id") or source.get("architecture"),
        "finetuned": features.tuned is not None,
    }
    return bundle.save(folder, graph, manifest)
