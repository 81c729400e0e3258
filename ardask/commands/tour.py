"""A scheme, and then features, training and a model's detection, on the embedded sample, which is simulated."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ardask.catalogue.folder import Catalogue
from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike, replacing
from ardask.detectors.model_file import load_model
from ardask.detectors.summary import summarise
from ardask.engine.cluster import Cluster
from ardask.figures.maps import draw_map, outline
from ardask.reading.opening import open_source
from ardask.reading.quantities import IWV, TAGS
from ardask.train.tags import make_labels, open_tags
from ardask.workflows.detect import detect_rivers
from ardask.workflows.features import write_features
from ardask.workflows.train import train_model

SAMPLE = Path(__file__).parent / "sample"
_EFFORT = 0.25


def run_demo(
    output: PathLike = "ardask-demo", *, cluster: Cluster | None = None, say: Callable[[str], object] = print
) -> Catalogue:
    """Find ARs on a simulated globe. Then train on five simulated months, and return a catalogue of an unseen one."""
    folder = Path(output)
    globe, features, model_path = folder / "globe", folder / "features.zarr", folder / "model.ardask"
    if folder.exists() and not (globe.exists() or features.exists()) and any(folder.iterdir()):
        raise ArdaskError(f"{folder}: exists and is not an earlier demo; choose another output")
    training, unseen = SAMPLE / "training", SAMPLE / "unseen"

    say("1. One command: ARs and their tracks in three days of simulated vapour transport, on the whole globe")
    # A first run spends most of these two steps compiling, which this process and a worker can do side by side.
    with ThreadPoolExecutor(1) as beside:
        extracting = beside.submit(write_features, training, features, cluster=cluster)
        say(str(detect_rivers(SAMPLE / "globe", output=globe)))
        say("\n2. For data with no winds: features of five months of simulated water vapour")
        say(str(extracting.result()))
    say("\n3. A detector, trained on their simulated, model-labelled tags")
    if model_path.exists():
        model = load_model(model_path)
    else:
        model = train_model(features, training, model_path, rule="landfall", effort=_EFFORT, progress=bool(cluster))
    say(summarise(model))
    say("\n4. A catalogue of one month of another simulated run")
    catalogue = detect_rivers(unseen, model, folder / "catalogue")
    say(str(catalogue))
    said, truth = catalogue.steps["ar"].to_numpy(bool), make_labels(unseen, rule="landfall").to_numpy() > 0
    say(f"Landfall CSI on that simulated month: {(said & truth).sum() / (said | truth).sum():.2f}")
    _draw_strongest(catalogue, unseen, folder / "strongest.png")
    say(f"\nOpen {globe / 'report.html'}, {catalogue.folder / 'report.html'} and {folder / 'strongest.png'}")
    return catalogue


def _draw_strongest(catalogue: Catalogue, unseen: Path, path: Path) -> None:
    assert catalogue.events is not None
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
