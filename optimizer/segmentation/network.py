"""SAM 2.1's image encoder, adapted to roads, and a small decoder."""

from pathlib import Path

import torch
import torch.nn.functional as F
import transformers
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from ..errors import BadInput, RoadstreamError

BASE, BASE_REVISION = "facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5"
SHIPPED_WEIGHTS = Path(__file__).with_name("roads-sam2.1-tiny.safetensors")
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def _block(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel_size=3, stride=stride, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _double(features: Tensor) -> Tensor:
    return F.interpolate(features, scale_factor=2, mode="bilinear")


class Decoder(nn.Module):
    """A feature pyramid over the encoder's four stages, sharpened by the image itself."""

    def __init__(self, stage_channels: list[int]) -> None:
        super().__init__()
        self.lateral = nn.ModuleList([nn.Conv2d(channels, 64, 1) for channels in stage_channels])
        self.fuse = nn.ModuleList([_block(64, 64) for _ in stage_channels[1:]])
        self.narrow, self.stem = nn.Conv2d(64, 24, 1), _block(3, 24, stride=2)
        self.head = nn.Sequential(_block(24, 24), nn.Conv2d(24, 4, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, image: Tensor, stages: tuple[Tensor, ...]) -> Tensor:
        normalized = (F.layer_norm(stage, stage.shape[-1:]).movedim(-1, 1) for stage in stages)
        *finer, features = (lateral(stage) for lateral, stage in zip(self.lateral, normalized, strict=True))
        for fuse, skip in zip(reversed(self.fuse), reversed(finer), strict=True):
            features = fuse(skip + _double(features))
        return self.head(_double(self.narrow(features)) + self.stem(image))


class RoadNetwork(nn.Module):
    """(B, 3, H, W) RGB in [0, 1], at 1 m per pixel, to the (B, H, W) logit of lying within 3.5 m of a centreline."""

    def __init__(self, weights: Path) -> None:
        super().__init__()
        self.encoder = _base_encoder()
        self.decoder = Decoder(self.encoder.config.embed_dim_per_stage)
        try:
            tensors = {name: tensor.float() for name, tensor in load_file(weights).items()}
            self.decoder.load_state_dict(_under("decoder.", tensors))
            for name, layer in self.encoder.named_modules():
                if isinstance(layer, nn.Linear):  # LoRA
                    layer.weight.data += tensors[f"encoder.{name}.up"] @ tensors[f"encoder.{name}.down"]
        except (SafetensorError, KeyError, RuntimeError) as error:
            raise BadInput(f"{weights}: not a Roadstream road model") from error

    def forward(self, rgb: Tensor) -> Tensor:
        image = (rgb - rgb.new_tensor(MEAN)[:, None, None]) / rgb.new_tensor(STD)[:, None, None]
        return self.decoder(image, self.encoder(image).intermediate_hidden_states)[:, 0]


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): tensor for name, tensor in tensors.items() if name.startswith(prefix)}


def _base_encoder() -> "transformers.Sam2HieraDetModel":
    try:
        config, weights = (
            hf_hub_download(BASE, name, revision=BASE_REVISION) for name in ("config.json", "model.safetensors")
        )
    except Exception as error:  # the hub's client raises its own errors, its transport's and the disk's
        raise RoadstreamError(f"{BASE}: cannot be downloaded from Hugging Face: {error}") from error
    with torch.device("meta"):
        encoder = transformers.Sam2HieraDetModel(
            transformers.Sam2Config.from_json_file(config).vision_config.backbone_config
        )
    encoder.load_state_dict(_under("vision_encoder.backbone.", load_file(weights)), assign=True)
    return encoder
