"""Make the borders that ship with the package, in the form of its coastline."""

import argparse
from pathlib import Path

import numpy as np
import shapefile

import ardask.figures
from ardask.figures.maps import POINTS_A_DEGREE


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", type=Path, help="Natural Earth's ne_50m_admin_0_boundary_lines_land.shp")
    with shapefile.Reader(parser.parse_args().shapes) as file:
        lines = [line for shape in file.shapes() for line in np.split(np.array(shape.points), shape.parts[1:])]
    points = np.rint(POINTS_A_DEGREE * np.concatenate(lines))
    np.savez_compressed(
        Path(ardask.figures.__file__).with_name("borders.npz"),
        steps=np.diff(points, axis=0, prepend=0).astype(np.int16),
        starts=np.cumsum([len(line) for line in lines[:-1]]),
    )


if __name__ == "__main__":
    main()
