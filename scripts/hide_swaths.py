"""Copy a region of an IWV archive into yearly netCDF files, with a share of every map hidden in moving swaths."""

import argparse
from pathlib import Path

from ardask import open_archive
from ardask.commands import options
from ardask.core.timeline import Timeline
from ardask.gaps.hiding import SWATH_DRIFT, swaths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    options.add_inputs(parser)
    options.add_region(parser)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER", help="must not exist yet")
    parser.add_argument("--share", type=float, default=0.3, help="of each map (default: 0.3)")
    parser.add_argument("--drift", type=float, default=SWATH_DRIFT, help="degrees west an hour (default: %(default)s)")
    args = parser.parse_args()
    if args.output.exists():
        parser.error(f"{args.output} exists; choose a new folder")

    archive = open_archive(args.inputs, args.region, **options.selection(args))
    args.output.mkdir(parents=True)
    for year, fields in archive.groupby("time.year"):
        seconds = Timeline.from_dates(fields["time"]).seconds
        hidden = swaths(seconds, fields["lat"].to_numpy(), fields["lon"].to_numpy(), args.share, args.drift)
        fields.compute().where(~hidden).drop_encoding().to_netcdf(args.output / f"swaths.{year}.nc4")


if __name__ == "__main__":
    main()
