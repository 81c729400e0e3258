"""Summarise TECA-BARD's published ensemble (O'Brien et al. 2020) as the means of clusters of equal size.

A cluster gives one percentile and half-width, which cost a mask, and four areas, which cost next to nothing.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.cluster import kmeans_plusplus

from ardask.detectors.bard_parameters import COLUMNS, SUMMARY, read_parameter_sets

# Of ln(100 - percentile), half-width and ln(area). Area counts for little, since each cluster keeps several.
SCALES = np.array([0.06, 3, 0.5])
CLUSTERS, AREAS = 128, 4


def clusters(points: np.ndarray, seed: int) -> tuple[float, np.ndarray]:
    """k-means, with each assignment solved so that the clusters are of one size, and so have equal votes."""
    size, means, best = len(points) // CLUSTERS, kmeans_plusplus(points, CLUSTERS, random_state=seed)[0], np.inf
    while True:
        costs = cdist(means, points, "sqeuclidean").repeat(size, axis=0)
        seats, sets = linear_sum_assignment(costs)
        grouped = points[sets].reshape(CLUSTERS, size, -1)
        if (cost := costs[seats, sets].sum()) >= best:
            return cost, grouped
        means, best = grouped.mean(axis=1), cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("published", type=Path, help="a CSV file of the 1,024 members")
    args = parser.parse_args()
    percentile, half_width, area = read_parameter_sets(args.published).T
    points = np.column_stack([np.log(100 - percentile), half_width, np.log(area)]) / SCALES
    grouped = SCALES * min((clusters(points, seed) for seed in range(8)), key=lambda fit: fit[0])[1]
    rest, half_width, _ = grouped.mean(axis=1).repeat(AREAS, axis=0).T
    area = np.sort(grouped[..., 2]).reshape(CLUSTERS * AREAS, -1).mean(axis=1)
    columns = (100 - np.exp(rest)).round(3), half_width.round(3), np.exp(area).round().astype(int)
    pd.DataFrame(dict(zip(COLUMNS, columns, strict=True))).sort_values(list(COLUMNS)).to_csv(SUMMARY, index=False)


if __name__ == "__main__":
    main()
