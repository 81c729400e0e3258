"""Make the land mask that ships with the package, from its Natural Earth land outlines."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

import ardask.core
import ardask.figures

PER_DEGREE = 8
_OVERSAMPLING = 4


def main() -> None:
    with np.load(Path(ardask.figures.__file__).with_name("coastline.npz")) as file:
        outlines = np.split(file["steps"].cumsum(axis=0) / 20, file["starts"])
    fine = _OVERSAMPLING * PER_DEGREE
    picture = Image.new("1", (360 * fine, 180 * fine))
    for lon, lat in (one.T for one in outlines if len(one) > 2):
        lon = np.unwrap(lon, period=360)
        if abs(lon[-1] - lon[0]) > 180:  # Antarctica's outline goes round the pole.
            lon, lat = np.append(lon, lon[[-1, 0]]), np.append(lat, [-90, -90])
        for turn in (-180, 180, 540):
            ImageDraw.Draw(picture).polygon((fine * np.column_stack([lon + turn, lat + 90])).ravel().tolist(), 1)
    land = np.array(picture.convert("L").reduce(_OVERSAMPLING)) > 127
    # Lakes and specks of fjord are no open sea. A large sea behind a strait narrower than a cell still is.
    seas, _ = ndimage.label(~land, np.ones((3, 3)))
    land |= np.bincount(seas.ravel())[seas] < 20 * PER_DEGREE**2
    np.savez_compressed(Path(ardask.core.__file__).with_name("land.npz"), land=np.packbits(land, axis=1))


if __name__ == "__main__":
    main()
