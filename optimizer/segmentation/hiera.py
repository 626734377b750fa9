"""SAM 2.1's image encoder, Hiera-tiny (Ryali et al., 2023), with LoRA factors on each linear layer.

Tensors are named as in transformers, whose version takes seconds to import and computes attention twice.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

CHANNELS, DEPTHS, WINDOWS = (96, 192, 384, 768), (1, 2, 7, 2), (8, 4, 14, 7)  # by stage; windows are in tokens
GLOBAL_BLOCKS, HEAD_CHANNELS, RANK = (5, 7, 9), 96, 32
GRID = 112  # tokens across a whole window; a half window is read as the corner of a whole one


class AdaptedLinear(nn.Linear):
    """A linear layer whose weight is corrected by `up @ down`."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs)
        self.up = nn.Parameter(torch.zeros(outputs, RANK))
        self.down = nn.Parameter(torch.randn(RANK, inputs) / inputs**0.5)
        self._merged = False

    def merge(self) -> None:
        """Add the correction once, for inference."""
        if not self._merged:
            self.weight.data, self._merged = self.weight.data + self.up.data @ self.down.data, True

    def forward(self, tokens: Tensor) -> Tensor:
        if self._merged:
            return F.linear(tokens, self.weight, self.bias)
        if tokens.is_cuda:  # short of memory bandwidth, not of arithmetic
            return F.linear(tokens, self.weight + self.up @ self.down, self.bias)
        # Kept apart, the factors need no gradient of the whole weight.
        return F.linear(tokens, self.weight, self.bias) + F.linear(F.linear(tokens, self.down), self.up)


def _pool(tokens: Tensor) -> Tensor:
    """Halve a (B, H, W, C) grid."""
    rows = torch.maximum(tokens[:, ::2], tokens[:, 1::2])
    return torch.maximum(rows[:, :, ::2], rows[:, :, 1::2])


def _split(tokens: Tensor, window: int) -> Tensor:
    """A (B, H, W, C) grid as (B × windows, window, window, C)."""
    _, _, width, channels = tokens.shape
    rows = tokens.reshape(-1, window, width // window, window, channels)
    return rows.transpose(1, 2).reshape(-1, window, window, channels)


def _join(windows: Tensor, like: Tensor) -> Tensor:
    _, window, _, channels = windows.shape
    return windows.reshape(-1, like.shape[2] // window, window, window, channels).transpose(1, 2).reshape(like.shape)


class Attention(nn.Module):
    """Within each of (N, H, W, C) windows. Where a stage begins, the queries are pooled."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.qkv, self.proj = AdaptedLinear(inputs, 3 * outputs), AdaptedLinear(outputs, outputs)
        self._pools, self._heads = inputs != outputs, outputs // HEAD_CHANNELS

    def forward(self, windows: Tensor) -> Tensor:
        query, key, value = self.qkv(windows).chunk(3, dim=-1)
        if self._pools:
            query = _pool(query)
        by_head = (x.reshape(x.shape[0], -1, self._heads, HEAD_CHANNELS).transpose(1, 2) for x in (query, key, value))
        return self.proj(F.scaled_dot_product_attention(*by_head).transpose(1, 2).reshape(query.shape))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, window: int | None) -> None:
        super().__init__()
        self.layer_norm1, self.layer_norm2 = nn.LayerNorm(inputs, eps=1e-6), nn.LayerNorm(outputs, eps=1e-6)
        self.attn, self._window = Attention(inputs, outputs), window
        self.proj = AdaptedLinear(inputs, outputs) if inputs != outputs else None
        self.mlp = nn.ModuleDict(
            {"proj_in": AdaptedLinear(outputs, 4 * outputs), "proj_out": AdaptedLinear(4 * outputs, outputs)}
        )

    def forward(self, tokens: Tensor) -> Tensor:
        normalized = self.layer_norm1(tokens)
        if self.proj is not None:
            tokens = _pool(self.proj(normalized))
        if self._window is None:
            tokens = tokens + self.attn(normalized)
        else:
            tokens = tokens + _join(self.attn(_split(normalized, self._window)), like=tokens)
        return tokens + self.mlp["proj_out"](F.gelu(self.mlp["proj_in"](self.layer_norm2(tokens))))


class Hiera(nn.Module):
    """A (B, 3, H, W) image to the (B, H / 4, W / 4, 96) tokens of the first stage, and so on for all four.

    H and W are 224 or 448, which fill every stage's attention windows exactly.
    """

    def __init__(self) -> None:
        super().__init__()
        self.patch_embed = nn.ModuleDict({"projection": nn.Conv2d(3, CHANNELS[0], 7, stride=4, padding=3)})
        self.pos_embed = nn.Parameter(torch.empty(1, CHANNELS[0], 7, 7))
        self.pos_embed_window = nn.Parameter(torch.empty(1, CHANNELS[0], WINDOWS[0], WINDOWS[0]))
        stages = [stage for stage, depth in enumerate(DEPTHS) for _ in range(depth)]
        self.blocks = nn.ModuleList(
            Block(CHANNELS[before], CHANNELS[stage], None if index in GLOBAL_BLOCKS else WINDOWS[before])
            for index, (before, stage) in enumerate(zip([0, *stages], stages, strict=False))
        )

    def forward(self, image: Tensor) -> list[Tensor]:
        patches = self.patch_embed["projection"](image)
        place = F.interpolate(self.pos_embed, (GRID, GRID), mode="bicubic")
        place = place + self.pos_embed_window.repeat(1, 1, GRID // WINDOWS[0], GRID // WINDOWS[0])
        tokens = (patches + place[:, :, : patches.shape[2], : patches.shape[3]]).permute(0, 2, 3, 1)
        blocks, stages = iter(self.blocks), []
        for depth in DEPTHS:
            for _ in range(depth):
                tokens = next(blocks)(tokens)
            stages.append(tokens)
        return stages
