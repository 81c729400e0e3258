"""Precision-recall and reliability curves of held-out predictions."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve

from ardask.train.scores import Predictions

_BINS = 10
_COLUMNS = 5
_GUIDE: dict[str, Any] = {"color": "#5c6b7a", "linestyle": ":", "linewidth": 1.2}


def precision_curves(predictions: Mapping[str, Predictions], prevalence: float) -> Figure:
    figure = Figure(figsize=(8.5, 4.8), layout="constrained")
    figure.set_label("Precision-recall curves of " + ", ".join(predictions))
    axes = figure.add_subplot(title="Precision and recall", xlabel="sensitivity (recall)", ylabel="precision")
    for title, each in predictions.items():
        precision, recall, _ = precision_recall_curve(each.y, each.probability)
        # The last point, precision 1 at no recall, is a convention and not a measurement.
        axes.plot(recall[:-1], precision[:-1], drawstyle="steps-post", linewidth=1.2, label=title)
    axes.axhline(prevalence, label="no skill", **_GUIDE)
    axes.set(xlim=(0, 1), ylim=(0, 1.02))
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def reliability_curves(predictions: Mapping[str, Predictions]) -> Figure:
    """Each method has a panel, since together the curves of those with little skill are one tangle."""
    columns = min(len(predictions), _COLUMNS)
    rows = -(-len(predictions) // columns)
    figure = Figure(figsize=(1 + 2 * columns, 0.7 + 2.1 * rows), layout="constrained")
    figure.set_label("Reliability curves of " + ", ".join(predictions))
    for number, (title, each) in enumerate(predictions.items()):
        steps = pd.DataFrame({"said": each.probability, "seen": each.y})
        bins = steps.groupby(steps["said"].rank() * _BINS // (len(steps) + 1)).mean()
        top = min(1.02, 1.1 * bins.to_numpy().max() + 0.01)
        axes = figure.add_subplot(rows, columns, number + 1, xlim=(0, top), ylim=(0, top), aspect=1)
        axes.plot([0, 1], [0, 1], **_GUIDE)
        axes.plot(bins["said"], bins["seen"], marker="o", markersize=3.5, color=f"C{number}", clip_on=False)
        axes.set_title(title, fontsize="medium", parse_math=False)
    figure.supxlabel("predicted probability; the dotted line is perfect calibration", fontsize="medium")
    figure.supylabel("observed share of ARs", fontsize="medium")
    return figure
