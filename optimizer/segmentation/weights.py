"""Model files: which one a name means, and how a network is read from one and written to one."""

import os
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from ..errors import BadInput, RoadstreamError
from .hiera import AdaptedLinear
from .sam import FastNetwork, SamNetwork

KINDS = {"default": SamNetwork, "fast": FastNetwork}  # a file's metadata names its own
SHIPPED = {
    "default": Path(__file__).with_name("roads-sam2.1-tiny.safetensors"),
    "fast": Path(__file__).with_name("roads-fast.safetensors"),
}
SAM, SAM_REVISION = "facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5"


def model_file(model: str | Path | None) -> Path:
    """The file of "default", of "fast" or at a path."""
    path = SHIPPED.get(str(model or "default")) or Path(str(model)).expanduser()
    if not path.is_file():
        raise BadInput(f"{model}: no such model file; the shipped models are {' and '.join(SHIPPED)}")
    return path


def architecture(path: Path) -> type[SamNetwork]:
    try:
        with safe_open(path, "pt") as file:
            return KINDS[(file.metadata() or {}).get("kind", "default")]
    except (SafetensorError, KeyError) as error:
        raise _no_model(path) from error


def untrained(kind: type[SamNetwork] = SamNetwork) -> SamNetwork:
    """SAM's encoder as it was published, and a decoder that knows nothing."""
    network, base = kind(), _sam_tensors()
    for name, parameter in network.encoder.named_parameters():
        if not parameter.requires_grad:
            parameter.data.copy_(base[f"vision_encoder.backbone.{name}"])
    return network


def load_network(path: Path, kind: type[SamNetwork] | None = None) -> SamNetwork:
    """The kinds have the same tensors, so a file can be the start of another `kind` than its own."""
    network, tensors = untrained(kind or architecture(path)), load_file(path)
    if _shapes(tensors) != _shapes(own_tensors(network)):
        raise _no_model(path)
    network.load_state_dict(tensors, strict=False)
    return network.eval()


def load_for_inference(path: Path) -> SamNetwork:
    network = load_network(path).requires_grad_(False)
    for layer in network.modules():
        if isinstance(layer, AdaptedLinear):
            layer.merge()
    return network


def own_tensors(network: SamNetwork) -> dict[str, Tensor]:
    """What a model file holds: everything but SAM's own weights."""
    frozen = {name for name, parameter in network.named_parameters() if not parameter.requires_grad}
    return {name: tensor for name, tensor in network.state_dict().items() if name not in frozen}


def save_network(network: SamNetwork, path: Path) -> None:
    halved = {name: t.half() if t.is_floating_point() else t for name, t in own_tensors(network).items()}
    (kind,) = (name for name, kind in KINDS.items() if type(network) is kind)
    path.write_bytes(save({name: tensor.cpu().contiguous() for name, tensor in halved.items()}, {"kind": kind}))


def _shapes(tensors: dict[str, Tensor]) -> dict[str, tuple[int, ...]]:
    """A file may leave out batch normalization's step counts."""
    return {name: tensor.shape for name, tensor in tensors.items() if not name.endswith("num_batches_tracked")}


def _no_model(path: Path) -> BadInput:
    return BadInput(f"{path}: not a Roadstream road model")


def _sam_tensors() -> dict[str, Tensor]:
    if path := os.environ.get("ROADSTREAM_SAM_WEIGHTS"):
        try:
            tensors = load_file(path)
            tensors["vision_encoder.backbone.pos_embed"]
        except (SafetensorError, KeyError, OSError) as error:
            raise BadInput(f"ROADSTREAM_SAM_WEIGHTS: {path} is not the model.safetensors of {SAM}") from error
        return tensors
    from huggingface_hub import hf_hub_download

    try:
        return load_file(hf_hub_download(SAM, "model.safetensors", revision=SAM_REVISION))
    except Exception as error:  # the hub's client raises its own errors, its transport's and the disk's
        raise RoadstreamError(f"{SAM}: cannot be downloaded from Hugging Face: {error}") from error
