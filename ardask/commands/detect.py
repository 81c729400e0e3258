"""Find atmospheric rivers with a scheme or a trained model, and write their catalogue."""

from argparse import ArgumentParser, Namespace

from ardask.commands import options
from ardask.commands.repeats import Outcome, unless_repeated
from ardask.core.choices import SCHEMES


def add_arguments(parser: ArgumentParser) -> None:
    options.add_inputs(parser)
    options.add_catalogue(parser)
    which = parser.add_mutually_exclusive_group()
    options.add_schemes(
        which,
        f"of {', '.join(SCHEMES)}; or all, for the first six (default: the output's own, or else bard on the globe and "
        "persistence on a box)",
    )
    which.add_argument("--model", help="a file from ardask train, which tags from IWV in its own region")
    parser.add_argument("--set", action="append", default=[], metavar="[SCHEME.]NAME=VALUE", help="a threshold")
    parser.add_argument(
        "--climatology",
        metavar="FILE",
        help="from ardask climatology, or another catalogue (default: the output's own, or else made from the input)",
    )
    parser.add_argument("--parameters", metavar="CSV", help="bard's ensemble (default: a summary of the published one)")
    parser.add_argument("--probabilities", action="store_true", help="also write cells' probability or persistence")
    options.add_cluster(parser)


def run(args: Namespace) -> None:
    chosen = {name: getattr(args, name) for name in ("scheme", "parameters", "climatology", "probabilities")}
    chosen["settings"] = {name.strip(): value for name, _, value in (one.partition("=") for one in args.set)}

    def work() -> Outcome:
        with options.cluster(args, "ardask.workflows.detect") as cluster:
            from ardask.workflows.detect import detect_rivers

            return detect_rivers(args.inputs, args.model, cluster=cluster, **chosen, **options.catalogue(args))

    unless_repeated(args, work)
