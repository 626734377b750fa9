"""A network on the CPU, through ONNX Runtime. It is exported on first use, and kept in the user's cache."""

import hashlib
import logging
import tempfile
import threading
import warnings
from pathlib import Path

import onnxruntime
import platformdirs
import torch
from torch import Tensor

from .weights import load_for_inference

log = logging.getLogger(__name__)
_exporting = threading.Lock()  # PyTorch's exporter keeps its state in globals


class ExportedNetwork:
    def __init__(self, weights: Path) -> None:
        cached = platformdirs.user_cache_path("roadstream") / "models" / f"{_fingerprint(weights)}.onnx"
        try:
            self._session = _open(cached.read_bytes())
        except Exception:  # absent or damaged; ONNX Runtime's errors share no base
            with _exporting:
                graph = _export(weights)
            _keep(graph, cached)
            self._session = _open(graph)

    def __call__(self, rgb: Tensor) -> Tensor:
        return torch.from_numpy(self._session.run(None, {"rgb": rgb.numpy()})[0])


def _fingerprint(weights: Path) -> str:
    """Of all that an export depends on, this package's code included."""
    digest = hashlib.sha256(f"{torch.__version__} {onnxruntime.__version__}".encode())
    for path in (weights, *sorted(Path(__file__).parent.glob("*.py"))):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:24]


def _open(graph: bytes) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the database shares these cores
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


def _export(weights: Path) -> bytes:
    network = load_for_inference(weights)
    example = torch.zeros(1, 3, network.tiling.unit_px, network.tiling.unit_px)
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        path = Path(folder, "network.onnx")
        # The tracing exporter takes 3 s, a tenth of the newer one's time.
        torch.onnx.export(
            network,
            (example,),
            path,
            dynamo=False,
            opset_version=20,
            input_names=["rgb"],
            dynamic_axes={"rgb": {2: "height", 3: "width"}},
        )
        _quantize(path)
        return path.read_bytes()


def _quantize(path: Path) -> None:
    """Run the linear layers in bytes. Their weights get seven bits, since eight overflow AVX2's 16-bit sums."""
    from onnxruntime.quantization import quantize_dynamic

    def quiet(record: logging.LogRecord) -> bool:
        return "quantization" not in record.pathname

    logging.getLogger().addFilter(quiet)  # it gives advice on the root logger
    try:
        quantize_dynamic(path, path, op_types_to_quantize=["MatMul"], per_channel=True, reduce_range=True)
    finally:
        logging.getLogger().removeFilter(quiet)


def _keep(graph: bytes, path: Path) -> None:
    """Processes that start together each write a whole file, and the last one stays."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            Path(folder, path.name).write_bytes(graph)
            Path(folder, path.name).replace(path)
    except OSError as error:
        log.warning("%s: %s, so the model is exported again at each start", path.parent, error.strerror)
