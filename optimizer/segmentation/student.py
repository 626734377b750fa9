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


class FastNetwork(nn.Module):
    tiling = Tiling(unit_px=32, largest_px=768, overlap_px=48)

    def __init__(self, widths=(64, 128, 256, 128), depths=(1, 1, 1, 2), up=(32, 64, 96), pool=True) -> None:
        super().__init__()
        self.normalize = Normalize()
        self.pool = pool
        self.conv1 = (
            nn.Conv2d(3, widths[0], 7, 2, 3, bias=False) if pool else nn.Conv2d(3, widths[0], 8, 4, 2, bias=False)
        )
        self.bn1 = nn.BatchNorm2d(widths[0])
        self.layer1 = _stage(widths[0], widths[0], depths[0], stride=1)
        self.layer2 = _stage(widths[0], widths[1], depths[1])
        self.layer3 = _stage(widths[1], widths[2], depths[2])
        self.context = _stage(widths[2], widths[3], depths[3])
        self.lateral = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in zip(widths, up))
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in zip((*up[1:], widths[3]), up))
        self.fuse = nn.ModuleList(
            nn.Sequential(convolution(c, c), convolution(c, c)) if c > 32 else convolution(c, c) for c in up
        )
        self.head = nn.Conv2d(up[0], 16, 3, padding=1)

    def forward(self, rgb: Tensor) -> Tensor:
        features = F.relu(self.bn1(self.conv1(self.normalize(rgb))))
        if self.pool:
            features = F.max_pool2d(features, 3, 2, 1)
        skips = []
        for stage, lateral in zip((self.layer1, self.layer2, self.layer3), self.lateral, strict=True):
            features = stage(features)
            skips.append(lateral(features))
        features = self.context(features)
        for level in (2, 1, 0):
            features = self.fuse[level](skips[level] + double(self.narrow[level](features)))
        return F.pixel_shuffle(self.head(features), 4)[:, 0]
