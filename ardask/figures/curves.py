"""Precision-recall and reliability curves of held-out predictions."""

from collections.abc import Mapping

import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import precision_recall_curve

from ardask.train.scores import Predictions

_BINS = 10
_GUIDE = {"color": "#5c6b7a", "linestyle": ":", "linewidth": 1.2}


def skill_curves(predictions: Mapping[str, Predictions], prevalence: float) -> Figure:
    figure = Figure(figsize=(10.5, 5.2), layout="constrained")
    figure.set_label("Precision-recall and reliability curves of " + ", ".join(predictions))
    detection, reliability = figure.subplots(1, 2)
    for title, each in predictions.items():
        precision, recall, _ = precision_recall_curve(each.y, each.probability)
        # The last point, precision 1 at no recall, is a convention and not a measurement.
        detection.plot(recall[:-1], precision[:-1], drawstyle="steps-post", linewidth=1.2, label=title)
        steps = pd.DataFrame({"said": each.probability, "seen": each.y})
        bins = steps.groupby(steps["said"].rank() * _BINS // (len(steps) + 1)).mean()
        reliability.plot(bins["said"], bins["seen"], marker="o", markersize=3.5, linewidth=1.2)
    detection.axhline(prevalence, label="no skill (left), perfect calibration (right)", **_GUIDE)
    detection.set(title="Precision and recall", xlabel="sensitivity (recall)", ylabel="precision")
    detection.set(xlim=(0, 1), ylim=(0, 1.02))
    top = min(1.02, 1.1 * reliability.dataLim.max.max())
    reliability.plot([0, 1], [0, 1], **_GUIDE)
    reliability.set(title="Reliability", xlabel="predicted probability", ylabel="observed share of ARs")
    reliability.set(xlim=(0, top), ylim=(0, top))
    for axes in (detection, reliability):
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure
