"""The rasterizer beside DiffVG: agreement, and the time of one step at 200 roads and 512².

    python benchmarks/rasterizer.py

DiffVG's part runs where `pydiffvg` is importable. As in the paper, it is given each road as a closed polygon.
"""

import statistics
import sys
import time
from pathlib import Path

import numpy as np
import torch

from roadstream.optimizer.allocator import keep_freed_memory
from roadstream.optimizer.doge.diffalign.align import DiffAlign
from roadstream.optimizer.doge.diffalign.image_losses import image_loss
from roadstream.optimizer.doge.diffalign.rasterizer import Canvas
from roadstream.optimizer.doge.draft import Draft
from roadstream.optimizer.doge.settings import DogeSettings
from roadstream.optimizer.graph import BezierGraph

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from plain_rasterizer import outlines

SIZE, ROADS = 512, 200


def streets(seed):
    """A bent street grid: 200 edges of about 50 m, the same topology for every seed."""
    rng = np.random.default_rng(seed)
    node = np.arange(121).reshape(11, 11)
    xy = 21 + 47 * np.column_stack(np.divmod(node.ravel(), 11)) + rng.normal(0, 2, (121, 2))
    ends = np.vstack(
        [np.column_stack([a.ravel(), b.ravel()]) for a, b in ((node[:-1], node[1:]), (node[:, :-1], node[:, 1:]))]
    )
    ends = np.random.default_rng(0).permutation(ends)[:ROADS]
    inner = np.linspace(xy[ends[:, 0]], xy[ends[:, 1]], 4, axis=1)[:, 1:3] + rng.normal(0, 3, (ROADS, 2, 2))
    return BezierGraph(xy, ends, inner, rng.uniform(5, 9, ROADS))


def diffvg_union(curves, widths, samples):
    import pydiffvg

    shapes = [pydiffvg.Polygon(outline, is_closed=True) for outline in outlines(curves, widths)]
    groups = [pydiffvg.ShapeGroup(torch.tensor([index]), torch.ones(4)) for index in range(len(shapes))]
    scene = pydiffvg.RenderFunction.serialize_scene(SIZE, SIZE, shapes, groups)
    return pydiffvg.RenderFunction.apply(SIZE, SIZE, samples, samples, 0, None, *scene)[..., 3].flatten().contiguous()


def seconds(action, repeats):
    action()
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main():
    keep_freed_memory()  # as a worker does; DiffVG shares the process
    canvas, graph, wanted = Canvas(np.ones((SIZE, SIZE), bool)), streets(1), streets(2)
    target = canvas.render(canvas.tensor(wanted.curves), canvas.tensor(wanted.width_m)).clamp(0, 1)
    parameters = [canvas.tensor(values).requires_grad_() for values in (graph.curves, graph.width_m)]

    def step(render):
        """Render, take the coverage loss, and differentiate it."""
        image = render(*parameters)
        return image.detach(), *torch.autograd.grad(image_loss(image, target, 1.0, 0.0), parameters)

    draft = Draft(graph)
    draft.frozen[:] = False
    aligner = DiffAlign(draft, canvas, target.numpy(), DogeSettings())
    step_s, whole_s = seconds(lambda: step(canvas.render), 500), seconds(lambda: aligner.run(50, 0.01), 10) / 50
    print(f"Roadstream, one step: {step_s * 1e3:.2f} ms")
    print(f"Roadstream, one step with all five losses and Adam: {whole_s * 1e3:.2f} ms")
    try:
        import pydiffvg
    except ImportError:
        return print("DiffVG is not importable, so there is nothing to compare with.")
    pydiffvg.set_use_gpu(False)
    peer_s = seconds(lambda: step(lambda *roads: diffvg_union(*roads, 2)), 5)
    print(f"DiffVG, one step at its usual 2 × 2 samples: {peer_s * 1e3:.0f} ms")
    print(f"Speed-up: {peer_s / step_s:.0f} times; {peer_s / whole_s:.0f} times for our whole step")

    (image, *grads), (peer_image, *peer_grads) = step(canvas.render), step(lambda *roads: diffvg_union(*roads, 8))
    print(
        f"Against DiffVG at 8 × 8 samples, mean pixel difference: {(image.clamp(max=1) - peer_image).abs().mean():.4f}"
    )
    for name, grad, peer in zip(("control points", "widths"), grads, peer_grads, strict=True):
        cosine = torch.cosine_similarity(grad.flatten(), peer.flatten(), 0)
        print(f"Gradient of {name}: cosine {cosine:.4f}, ratio of norms {grad.norm() / peer.norm():.3f}")
    return None


if __name__ == "__main__":
    main()
