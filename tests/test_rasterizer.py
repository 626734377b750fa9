import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import plain_rasterizer
import pytest
import shapely
import torch

from roadstream.optimizer.doge.diffalign.kernels import slots_of
from roadstream.optimizer.doge.diffalign.rasterizer import Canvas

HEIGHT, WIDTH = 40, 56
DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]


def scene(seed, roads=5):
    """Roads that overlap, double back, and leave the image on every side."""
    generator = torch.Generator().manual_seed(seed)
    curves = torch.rand(roads, 4, 2, generator=generator) * torch.tensor([WIDTH + 30, HEIGHT + 30]) - 15
    return curves, 1 + 8 * torch.rand(roads, generator=generator), torch.randn(HEIGHT, WIDTH, generator=generator)


def image_and_gradients(render, curves, widths, weights):
    curves, widths = curves.clone().requires_grad_(), widths.clone().requires_grad_()
    image = render(curves, widths)
    return [value.detach().float().cpu() for value in (image, *torch.autograd.grad(image, (curves, widths), weights))]


def plain(curves, widths, weights, mask):
    def render(curves, widths):
        return plain_rasterizer.render(curves, widths, HEIGHT, WIDTH)[mask]

    return image_and_gradients(render, curves.double(), widths.double(), weights[mask].double())


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("share", [1, 0.3])
@pytest.mark.parametrize("seed", range(5))
def test_image_and_gradients_agree_with_plain_pytorch(seed, share, device):
    curves, widths, weights = scene(seed)
    mask = np.random.default_rng(seed).random((HEIGHT, WIDTH)) < share
    ours = image_and_gradients(Canvas(mask, device).render, *(t.to(device) for t in (curves, widths, weights[mask])))
    for found, expected in zip(ours, plain(curves, widths, weights, mask), strict=True):
        assert expected.abs().max() > 0.5
        torch.testing.assert_close(found, expected, atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("end", [(30, 10), (10, 30), (30, 30), (2, 10), (10, 2)])
def test_outlines_on_pixel_borders_cover_their_true_area(end):
    curves, widths = torch.tensor(np.linspace((10, 10), end, 4)[None], dtype=torch.float32), torch.tensor([4.0])
    image = Canvas(np.ones((HEIGHT, WIDTH), bool)).render(curves, widths).view(HEIGHT, WIDTH)
    rows, columns = np.indices(image.shape)
    road = shapely.LineString([(10, 10), end]).buffer(2, cap_style="flat")
    np.testing.assert_allclose(image, shapely.area(road & shapely.box(columns, rows, columns + 1, rows + 1)), atol=1e-4)


def check_simulated_cuda():
    from roadstream.optimizer.doge.diffalign.cuda_launcher import launch_on_cuda

    curves, widths, weights = scene(0, roads=2)
    roads = torch.cat([curves.flatten(1), widths[:, None]], 1).numpy()
    slots, deposits, grads = slots_of(np.ones((HEIGHT, WIDTH), bool)), np.zeros(HEIGHT * WIDTH + 1), np.zeros((2, 9))
    launch_on_cuda(0, False, roads.astype(float), slots, HEIGHT, WIDTH, deposits, grads)
    launch_on_cuda(0, True, roads.astype(float), slots, HEIGHT, WIDTH, weights.numpy().ravel(), grads)
    ours = deposits[:-1].cumsum(), grads[:, :8].reshape(2, 4, 2), grads[:, 8]
    for found, expected in zip(ours, plain(curves, widths, weights, np.ones((HEIGHT, WIDTH), bool)), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-4, rtol=1e-4)


def test_the_cuda_kernel_agrees_in_numbas_simulator():
    command = [sys.executable, "-c", "import test_rasterizer; test_rasterizer.check_simulated_cuda()"]
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    result = subprocess.run(command, cwd=Path(__file__).parent, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
