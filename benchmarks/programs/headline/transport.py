"""Optimal transport."""

import jax
import numpy as np
from jax import Array

from benchmarks.programs import Program

__all__ = ["clustering", "sinkhorn"]


def sinkhorn() -> Program:
    """OTT's Sinkhorn solver between clouds of 800 and 1,000 points in 3-D"""
    from ott.geometry.pointcloud import PointCloud
    from ott.problems.linear.linear_problem import LinearProblem
    from ott.solvers.linear.sinkhorn import Sinkhorn

    def transport(x: Array, y: Array) -> tuple[Array, Array, Array]:
        solution = Sinkhorn()(LinearProblem(PointCloud(x, y)))
        return solution.reg_ot_cost, solution.f, solution.g

    rng = np.random.default_rng(0)
    x, y = rng.standard_normal((800, 3), np.float32), rng.random((1000, 3), np.float32)
    return transport, x, 2 * y + 0.5


def clustering() -> Program:
    """OTT's k-means, the best of 10 starts, for 5,000 points in 8-D and 10 clusters"""
    from ott.tools.k_means import k_means

    def cluster(key: Array, points: Array) -> tuple[Array, Array]:
        result = k_means(points, 10, rng=key)
        # Starts that reach the same clusters tie, and number them differently.
        return result.centroids[result.assignment], result.error

    rng = np.random.default_rng(0)
    centres = 4 * rng.standard_normal((10, 8), np.float32)
    points = rng.choice(centres, 5000) + rng.standard_normal((5000, 8), np.float32)
    return cluster, jax.random.key(0), points
