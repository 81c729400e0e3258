"""Features, training and detection on the embedded sample, which is simulated."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike, replacing
from ardask.detectors.model_file import load_model
from ardask.detectors.summary import summarise
from ardask.engine.cluster import Cluster
from ardask.figures.maps import draw_map, outline
from ardask.reading.opening import open_source
from ardask.reading.quantities import IWV, TAGS
from ardask.train.tags import make_labels, open_tags
from ardask.workflows.detect import Catalogue, detect_rivers
from ardask.workflows.features import write_features
from ardask.workflows.train import train_model

SAMPLE = Path(__file__).parent / "sample"
_EFFORT = 0.7


def run_demo(
    output: PathLike = "ardask-demo", *, cluster: Cluster | None = None, say: Callable[[str], object] = print
) -> Catalogue:
    """Train on five simulated months, and make a catalogue of a month of another run."""
    folder = Path(output)
    features, model_path = folder / "features.zarr", folder / "model.ardask"
    if folder.exists() and not features.exists() and any(folder.iterdir()):
        raise ArdaskError(f"{folder}: exists and is not an earlier demo; choose another output")
    training, unseen = SAMPLE / "training", SAMPLE / "unseen"

    say("1. Features of five months of simulated water vapour")
    say(str(write_features(training, features, cluster=cluster)))
    say("\n2. A detector, trained on their simulated, model-labelled tags")
    if model_path.exists():
        model = load_model(model_path)
    else:
        model = train_model(features, training, model_path, rule="landfall", effort=_EFFORT, progress=bool(cluster))
    say(summarise(model))
    say("\n3. A catalogue of one month of another simulated run")
    catalogue = detect_rivers(unseen, model, folder / "catalogue", cluster=cluster)
    say(str(catalogue))
    said, truth = catalogue.steps["ar"].to_numpy(bool), make_labels(unseen, rule="landfall").to_numpy() > 0
    say(f"Landfall CSI on that simulated month: {(said & truth).sum() / (said | truth).sum():.2f}")
    _draw_strongest(catalogue, unseen, folder / "strongest.png")
    say(f"\nOpen {catalogue.folder / 'report.html'} and {folder / 'strongest.png'}")
    return catalogue


def _draw_strongest(catalogue: Catalogue, unseen: Path, path: Path) -> None:
    time = catalogue.events.nlargest(1, "peak_iwv")["peak_time"].item().isoformat()
    iwv = open_source(unseen, None, Cluster.ambient().map, start=time, end=time)
    figure = Figure(figsize=(9, 5), layout="constrained")
    axes = figure.add_subplot(title=f"The strongest event of an unseen simulated month, {time[:-3]}")
    draw_map(axes, iwv.load()[IWV.key][0], iwv.grid, iwv.region, "water vapour (kg m$^{-2}$)", vmax=60)
    keys = []
    lines: Any = (("found by ardask", catalogue.masks, "solid"), ("tagged from IVT", [unseen], "dotted"))
    for label, files, style in lines:
        tags = open_tags(files, None, Cluster.ambient(), start=time, end=time).load()[TAGS.key][0]
        outline(axes, tags > 0, iwv.grid, "black", linestyles=style, linewidths=1.8)
        keys.append(Line2D([], [], color="black", linestyle=style, label=label))
    figure.legend(handles=keys, loc="outside lower center", ncols=2, frameon=False)
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=100)
