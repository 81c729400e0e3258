"""Find how ARs change from one period's catalogue to another's, and whether that is significant."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("first", metavar="FIRST", help="a catalogue's folder")
    parser.add_argument("second", metavar="SECOND", help="another, of the same scheme, grid, steps and region")
    parser.add_argument("-o", "--output", required=True, metavar="FOLDER")


def run(args: Namespace) -> None:
    from ardask.workflows.change import compare_periods

    print(compare_periods(args.first, args.second, args.output))
    print(f"Wrote change.nc, change.csv and report.html in {args.output}")
