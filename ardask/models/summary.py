"""What a model is and how well it did, as text for a terminal."""

import textwrap

import numpy as np
import pandas as pd

from ardask.models.model import Model

SCORE_TITLES = {
    "accuracy": "accuracy",
    "precision": "precision",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "csi": "CSI",
    "frequency_bias": "frequency bias",
    "brier": "Brier score",
    "average_precision": "average precision",
}


def format_interval(value: float, low: float, high: float) -> str:
    digits = 3 if max(abs(value), abs(low), abs(high)) < 10 else 0
    interval = "" if np.isnan(low) else f" ({low:.{digits}f} to {high:.{digits}f})"
    return "n/a" if np.isnan(value) else f"{value:.{digits}f}{interval}"


def score_table(model: Model) -> pd.DataFrame:
    """Each held-out score with its interval, with a column for each protocol."""
    columns = {
        protocol: pd.DataFrame(scores, dtype=float).apply(lambda score: format_interval(**score))
        for protocol, scores in model.training.scores.items()
    }
    return pd.DataFrame(columns).rename(index=SCORE_TITLES)


def moisture_note(model: Model) -> str:
    if model.is_relative:
        return "It judges moisture relative to the surrounding month's, so a uniformly moister climate changes nothing."
    return "It reads absolute amounts of moisture, so a moister climate changes its answers."


def summarise_model(model: Model) -> str:
    training = model.training
    settings = "".join(f", {name} = {value}" for name, value in model.settings.items())
    verdict = f"Always saying yes scores a blocked CSI of {training.prevalence:.3f}."
    if (training.scores["blocked"]["csi"]["low"] or 0) <= training.prevalence:
        verdict += " This model is not clearly better than that."
    lines = [
        f"Method {model.method} on {', '.join(model.inputs)}{settings}.",
        f"A step is an AR at a probability of {model.threshold:.3f} or more.",
        moisture_note(model),
        "",
        *(textwrap.fill(note, 100, subsequent_indent="  ") for note in training.notes),
        "",
        "Held-out scores, with 95 % block-bootstrap intervals:",
        score_table(model).to_string(col_space=25),
        "",
        verdict,
    ]
    return "\n".join(lines)
