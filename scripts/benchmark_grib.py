"""Reading the box from a GRIB file of water vapour, beside a bare read with eccodes. Run it idle."""

import argparse
import time

import dask.array  # noqa: F401  (its import is not part of a step)
import eccodes
from measuring import header, row

import ardask


def bare_read(path: str) -> int:
    steps = 0
    with open(path, "rb") as file:
        while message := eccodes.codes_grib_new_from_file(file):
            eccodes.codes_get_values(message)
            eccodes.codes_release(message)
            steps += 1
    return steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    path, read = parser.parse_args().file, ardask.open_archive
    header("reader", "ms a step")
    steps = bare_read(path)
    for name, function in (("eccodes", bare_read), ("ardask", lambda one: read(one).compute(scheduler="sync"))):
        start = time.perf_counter()
        function(path)
        row(name, f"{1e3 * (time.perf_counter() - start) / steps:.1f}")


if __name__ == "__main__":
    main()
