"""Labels as a CSV file."""

from pathlib import Path
from typing import Any

import pandas as pd

from ardask.core.files import PathLike, ResultFile
from ardask.core.region import RegionLike
from ardask.core.timeline import Timeline
from ardask.core.words import counted
from ardask.engine.cluster import Cluster
from ardask.reading.opening import Inputs
from ardask.tabular.tables import write_csv
from ardask.train.tags import make_labels


def write_labels(
    inputs: Inputs,
    output: PathLike,
    region: RegionLike | None = None,
    rule: str = "both",
    *,
    cluster: Cluster | None = None,
    **selection: Any,
) -> str:
    """Write the columns ``time`` and ``ar``, and return a summary."""
    result = ResultFile.claimed(Path(output), "a file of labels")
    labels = make_labels(inputs, region, rule, cluster=cluster, **selection)
    timeline, values = Timeline.from_dates(labels["time"]), pd.array(labels.to_numpy(), "Int8")
    with result.writing(labels.attrs) as scratch:
        write_csv(pd.DataFrame({"time": timeline.iso(), "ar": values}), scratch)
    return (
        f"{output}: {counted(len(values), 'step')}, {timeline.period}\n"
        f"{counted(values.sum(), 'AR')} under the rule {rule}; {values.isna().sum():,} left empty for missing tags"
    )
