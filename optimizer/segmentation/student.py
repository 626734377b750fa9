"""The fast network: a trimmed ResNet and a light decoder."""

import torch.nn.functional as F
from torch import Tensor, nn

from .layers import Normalize, convolution, double
from .tiling import Tiling


class Residual(nn.Module):
    """ResNet's basic block, with its tensor names."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        nn.init.zeros_(self.bn2.weight)  # a new block starts as the identity
        self.downsample: nn.Module = nn.Identity()
        if stride > 1 or inputs != outputs:
            self.downsample = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))

    def forward(self, features: Tensor) -> Tensor:
        return F.relu(self.downsample(features) + self.bn2(self.conv2(F.relu(self.bn1(self.conv1(features))))))


def _stage(inputs: int, outputs: int, depth: int, stride: int = 2) -> nn.Sequential:
    return nn.Sequential(Residual(inputs, outputs, stride), *(Residual(outputs, outputs, 1) for _ in range(depth - 1)))


class Rise(nn.Module):
    """One level of the decoder: coarse features, doubled, and joined with the encoder's finer ones."""

    def __init__(self, coarse: int, fine: int, outputs: int, depth: int) -> None:
        super().__init__()
        self.narrow, self.lateral = nn.Conv2d(coarse, outputs, 1), nn.Conv2d(fine, outputs, 1)
        self.fuse = nn.Sequential(*(convolution(outputs, outputs) for _ in range(depth)))

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        return self.fuse(self.lateral(fine) + double(self.narrow(coarse)))


class FastNetwork(nn.Module):
    """As `SamNetwork`. Up to `layer3` it is ResNet-18, with only the first block of each stage."""

    tiling = Tiling(unit_px=32, largest_px=768, overlap_px=48)

    def __init__(self) -> None:
        super().__init__()
        self.normalize = Normalize()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3 = _stage(64, 64, 1, stride=1), _stage(64, 128, 1), _stage(128, 256, 1)
        self.context = _stage(256, 128, 4)  # at 32 m a cell, a wide view costs little
        self.rises = nn.ModuleList([Rise(128, 256, 96, 3), Rise(96, 128, 64, 2), Rise(64, 64, 32, 1)])
        self.head = nn.Conv2d(32, 16, 3, padding=1)

    def forward(self, rgb: Tensor) -> Tensor:
        features, skips = F.max_pool2d(F.relu(self.bn1(self.conv1(self.normalize(rgb)))), 3, 2, 1), []
        for stage in (self.layer1, self.layer2, self.layer3):
            skips.append(features := stage(features))
        features = self.context(features)
        for rise, skip in zip(self.rises, reversed(skips), strict=True):
            features = rise(features, skip)
        return F.pixel_shuffle(self.head(features), 4)[:, 0]
