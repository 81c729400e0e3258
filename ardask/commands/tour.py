"""A scheme, and then features, training and a model's detection, on the embedded sample, which is simulated."""

import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ardask.catalogue.folder import Catalogue
from ardask.core.errors import ArdaskError
from ardask.core.files import PathLike, replacing
from ardask.engine.cluster import Cluster
from ardask.models.model import Model
from ardask.models.model_file import load_model
from ardask.models.summary import summarise_model
from ardask.train.tags import make_labels
from ardask.workflows.detect import detect_rivers
from ardask.workflows.features import write_features
from ardask.workflows.plot import plot_rivers
from ardask.workflows.train import train_model

SAMPLE = Path(__file__).parent / "sample"
_GLOBE_FILE = "SIMULATED.ivt.nc4"
_EFFORT = 0.25


def run_demo(
    output: PathLike = "ardask-demo", *, cluster: Cluster | None = None, say: Callable[[str], object] = print
) -> Catalogue:
    """Find ARs on a simulated globe. Then train on five simulated months, and return a catalogue of an unseen one."""
    folder = Path(output)
    globe, features, model_path = folder / "globe", folder / "features.zarr", folder / "model.ardask"
    is_ours = any(one.exists() for one in (globe, features, folder / "sample/globe" / _GLOBE_FILE))
    if folder.exists() and not is_ours and any(folder.iterdir()):
        raise ArdaskError(f"{folder}: exists and is not an earlier demo; choose another output")
    sample = _copy_sample(folder / "sample")
    training, unseen = sample / "training", sample / "unseen"

    say("1. One command: ARs and their tracks in three days of simulated vapour transport, on the whole globe")
    # A first run spends most of these three steps compiling, which they can do side by side.
    with ThreadPoolExecutor(1) as beside:
        extracting = beside.submit(write_features, training, features, cluster=cluster)
        learning = beside.submit(_trained, features, training, model_path)
        say(str(detect_rivers(sample / "globe", output=globe)))
        say("\n2. For data with no winds: features of five months of simulated water vapour")
        say(str(extracting.result()))
        say("\n3. A detector, trained on their simulated, model-labelled tags")
        say(summarise_model(model := learning.result()))
    say("\n4. A catalogue of one month of another simulated run")
    catalogue = detect_rivers(unseen, model, folder / "catalogue")
    assert isinstance(catalogue, Catalogue)
    say(str(catalogue))
    said, truth = catalogue.steps["ar"].to_numpy(bool), make_labels(unseen, rule="landfall").to_numpy() > 0
    say(f"Landfall CSI on that simulated month: {(said & truth).sum() / (said | truth).sum():.2f}")
    assert catalogue.events is not None
    strongest = catalogue.events.nlargest(1, "peak_iwv")["event"].item()
    # An earlier demo's picture may have no receipt.
    (folder / "strongest.png").unlink(missing_ok=True)
    plot_rivers(unseen, folder / "strongest.png", catalogue=catalogue, event=strongest)
    say(f"\nOpen {globe / 'report.html'}, {folder / 'catalogue/report.html'} and {folder / 'strongest.png'}")
    return catalogue


def _trained(features: Path, tags: Path, path: Path) -> Model:
    if path.exists():
        return load_model(path)
    return train_model(features, tags, path, rule="landfall", effort=_EFFORT)


def _copy_sample(folder: Path) -> Path:
    """Copy the sample out, so that the user has input to try other commands on."""
    for path in sorted(SAMPLE.rglob("*.nc4")):
        if not (copy := folder / path.relative_to(SAMPLE)).exists():
            with replacing(copy) as scratch:
                shutil.copyfile(path, scratch)
    return folder
