"""Follow IVT and ARs at points or in basins, and rank their spells."""

from argparse import ArgumentParser, Namespace

from ardask.commands import options


def add_arguments(parser: ArgumentParser) -> None:
    options.add_question(parser, "IVT, or better its components")
    parser.add_argument(
        "--at", required=True, metavar="FILE", help="a CSV of name, lat and lon; GeoJSON; or a shapefile"
    )
    options.add_names(parser)
    options.add_period(parser)
    options.add_cluster(parser)


def run(args: Namespace) -> None:
    with options.cluster(args, "ardask.workflows.sites") as cluster:
        from ardask.workflows.sites import measure_sites

        print(
            measure_sites(args.catalogue, args.data, args.at, args.output, cluster=cluster, **options.selection(args))
        )
    print(f"Wrote series.csv, spells.csv and report.html in {args.output}")
