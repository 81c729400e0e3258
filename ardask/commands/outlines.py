"""Write a catalogue's outlines and axes as GeoJSON."""

from argparse import ArgumentParser, Namespace

from ardask.commands import options
from ardask.core.words import counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("catalogue", metavar="CATALOGUE", help="its folder")
    parser.add_argument("-o", "--output", required=True, metavar="FOLDER")
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--event", type=int, metavar="N", help="only the tracks of this row of events.csv, during it")
    which.add_argument("--track", type=int, metavar="N", help="only this one")
    options.add_period(parser)
    options.add_cluster(parser)


def run(args: Namespace) -> None:
    with options.cluster(args, "ardask.workflows.outlines") as cluster:
        from ardask.workflows.outlines import write_outlines

        chosen = options.given(args, "event", "track", "start", "end", "every", "member", "issued")
        count = write_outlines(args.catalogue, args.output, cluster=cluster, **chosen)
    print(f"Wrote {counted(count, 'object')} to outlines.geojson and axes.geojson in {args.output}")
