import numpy as np
import pytest

from tidings.figures.posteriors import LEVELS, contours, smoothed
from tidings.figures.style import panels


def test_contours_of_a_gaussian_lie_at_one_two_and_three_sigma():
    _, (axes,) = panels(1, 1, (3, 3))
    contours(axes, *np.random.default_rng(0).standard_normal((2, 50_000)), LEVELS, color="black", linestyle="-")
    radii = [np.median(np.hypot(*path.vertices.T)) for path in axes.collections[0].get_paths()]
    assert radii == pytest.approx([3, 2, 1], rel=0.05)  # the smoothing widens them by 3 %


def test_a_density_does_not_sag_at_a_bound():
    _, heights = smoothed([np.random.default_rng(0).random(200_000)], 60, 1.5)
    assert heights == pytest.approx(1, abs=0.04)
