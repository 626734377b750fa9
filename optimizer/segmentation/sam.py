"""The road networks: SAM 2.1's image encoder, adapted to roads, and a small decoder."""

import torch.nn.functional as F
from torch import Tensor, nn

from .hiera import CHANNELS, Hiera
from .layers import Normalize, convolution, double
from .tiling import Tiling


class Decoder(nn.Module):
    """A feature pyramid over the encoder's four stages, sharpened by the image itself."""

    def __init__(self) -> None:
        super().__init__()
        self.lateral = nn.ModuleList([nn.Conv2d(channels, 64, 1) for channels in CHANNELS])
        self.fuse = nn.ModuleList([convolution(64, 64) for _ in CHANNELS[1:]])
        self.narrow, self.stem = nn.Conv2d(64, 24, 1), convolution(3, 24, stride=2)
        self.head = nn.Sequential(convolution(24, 24), nn.Conv2d(24, 4, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, image: Tensor, stages: list[Tensor]) -> Tensor:
        *finer, features = (
            lateral(F.layer_norm(stage, [channels]).permute(0, 3, 1, 2))
            for lateral, stage, channels in zip(self.lateral, stages, CHANNELS, strict=True)
        )
        for fuse, skip in zip(reversed(self.fuse), reversed(finer), strict=True):
            features = fuse(skip + double(features))
        return self.head(double(self.narrow(features)) + self.stem(image))


class SamNetwork(nn.Module):
    """(B, 3, H, W) RGB in [0, 1], at 1 m per pixel, to the (B, H, W) logit of lying within 3.5 m of a centreline."""

    tiling = Tiling(unit_px=224, largest_px=448, overlap_px=20)

    def __init__(self) -> None:
        super().__init__()
        self.normalize, self.encoder, self.decoder = Normalize(), Hiera(), Decoder()
        for name, parameter in self.encoder.named_parameters():
            parameter.requires_grad = name.endswith((".up", ".down"))

    def forward(self, rgb: Tensor) -> Tensor:
        image = self.normalize(rgb)
        return self.decoder(image, self.encoder(image))[:, 0]


class FastNetwork(SamNetwork):
    """The same layers at 2 m per pixel, which is a quarter of the work. Input and output are still at 1 m."""

    tiling = Tiling(unit_px=448, largest_px=896, overlap_px=40)

    def forward(self, rgb: Tensor) -> Tensor:
        return double(super().forward(F.avg_pool2d(rgb, 2))[:, None])[:, 0]
