"""Labels as a CSV file."""

import pandas as pd

from ardask.core.files import PathLike, require_replaceable
from ardask.core.region import DEFAULT_REGION, RegionLike
from ardask.core.timeline import Timeline
from ardask.engine.cluster import Cluster
from ardask.reading.paths import Inputs
from ardask.reading.tables import write_csv
from ardask.train.tags import make_labels


def write_labels(
    inputs: Inputs,
    output: PathLike,
    region: RegionLike = DEFAULT_REGION,
    rule: str = "both",
    *,
    cluster: Cluster | None = None,
    **selection: str | None,
) -> str:
    """Write the columns ``time`` and ``ar``, and return a summary."""
    require_replaceable(output, b"time,ar\n", "a file of labels")
    labels = make_labels(inputs, region, rule, cluster=cluster, **selection)
    timeline, values = Timeline.from_dates(labels["time"]), pd.array(labels.to_numpy(), "Int8")
    write_csv(pd.DataFrame({"time": timeline.iso(), "ar": values}), output)
    return (
        f"{output}: {len(values):,} steps, {timeline.period}\n"
        f"{values.sum():,} are ARs under the rule {rule}; {values.isna().sum():,} are left empty for missing tags"
    )
