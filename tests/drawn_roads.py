"""Pictures of one road of known width, with what hides and mimics its sides."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from roadstream.optimizer import bezier

SIDE_PX, FINE = 150, 2  # drawn at half a metre, then averaged
SURFACES = ((0.22, 0.22, 0.24), (0.4, 0.4, 0.42), (0.68, 0.67, 0.64))
GROUNDS = ((0.24, 0.38, 0.18), (0.5, 0.4, 0.28), (0.82, 0.74, 0.56))


def drawn_road(random, width_m, trees=5, cars=4, off_m=2.0):
    """(3, H, W) RGB, and a (1, 4, 2) centreline that is up to `off_m` from the true one."""
    angle = random.uniform(0, np.pi)
    ahead, aside = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    curve = (
        SIDE_PX / 2 + np.outer(np.linspace(-50, 50, 4), ahead) + np.outer([0, *random.uniform(-12, 12, 2), 0], aside)
    )
    t = np.linspace(-0.15, 1.15, 131)
    line, heading = bezier.evaluate(curve, t), bezier.velocity(curve, t)
    heading /= np.linalg.norm(heading, axis=1, keepdims=True)
    normals = heading[:, ::-1] * (-1, 1)
    xy = (np.indices((SIDE_PX * FINE,) * 2)[::-1].transpose(1, 2, 0) + 0.5) / FINE
    nearest = KDTree(line).query(xy[::FINE, ::FINE])[1].repeat(FINE, 0).repeat(FINE, 1)
    across = ((xy - line[nearest]) * normals[nearest]).sum(-1)
    along = nearest + ((xy - line[nearest]) * heading[nearest]).sum(-1)

    def mottled(colour, strength):
        blotches = ndimage.gaussian_filter(random.normal(size=across.shape), 3)
        return np.multiply.outer(1 + strength * blotches / blotches.std(), colour)

    image = mottled(GROUNDS[random.integers(3)], 0.08)

    def paint(colour, beyond_m):
        """Where `beyond_m`, the distance outside a shape, is negative."""
        image[:] += (0.5 - FINE * beyond_m).clip(0, 1)[..., None] * (colour - image)

    paint(mottled(SURFACES[random.integers(3)], 0.03), abs(across) - width_m / 2)
    lanes = max(1, int(width_m / 3.2))
    for lane in range(1, lanes):
        dashes = np.where((along % 12 < 4) | (2 * lane == lanes), 0, 9)
        paint(0.9, abs(across - width_m * (lane / lanes - 0.5)) + dashes)
    for _ in range(cars):
        lane_m = width_m * ((random.integers(lanes) + 0.5) / lanes - 0.5)
        paint(
            random.uniform(0.05, 0.95, 3),
            np.maximum(abs(across - lane_m) - 0.9, abs(along - random.uniform(15, 115)) - 2.2),
        )
    for at in random.integers(15, 115, trees):
        centre, radius_m = line[at] + normals[at] * random.choice([-1, 1]) * (width_m / 2 + 1), random.uniform(2, 6)
        paint(image * (0.35, 0.38, 0.45), np.linalg.norm(xy - centre - (2, -2), axis=-1) - radius_m)
        paint(np.array([0.14, 0.26, 0.12]), np.linalg.norm(xy - centre, axis=-1) - radius_m)
    image = ndimage.gaussian_filter(image, (0.7, 0.7, 0)).reshape(SIDE_PX, FINE, SIDE_PX, FINE, 3).mean((1, 3))
    image += random.normal(0, 0.02, image.shape)
    given = curve + np.outer(random.uniform(-off_m, off_m, 2).repeat(2), aside)
    return image.clip(0.01, 1).transpose(2, 0, 1).astype("float32", order="C"), given[None]
