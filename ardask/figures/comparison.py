"""A comparison for people to read: the report's sections, and a summary for the terminal."""

import textwrap

import pandas as pd

from ardask.core.bootstrap import BLOCK_DAYS, RESAMPLES
from ardask.figures.curves import precision_curves, reliability_curves
from ardask.figures.page import Section
from ardask.figures.ranking import ranking_section
from ardask.models.summary import SCORE_TITLES, format_interval
from ardask.train.comparison import RANKED_BY, Comparison, Standings

_THESIS_SCORES = ["accuracy", "precision", "sensitivity", "specificity"]
_FURTHER_SCORES = [name for name in SCORE_TITLES if name not in _THESIS_SCORES]
# Accuracy, precision and sensitivity, as published.
_THESIS = {
    "knn H0+H1": (0.8324, 0.7816, 0.9022),
    "knn H0": (0.8091, 0.7643, 0.8693),
    "knn H1": (0.7717, 0.7109, 0.8811),
    "svm H0+H1": (0.8310, 0.8183, 0.8320),
    "svm H0": (0.8162, 0.7970, 0.8264),
    "svm H1": (0.7183, 0.6956, 0.7334),
    "muszynski curves": (0.80, 0.84, 0.74),
}
_DATA_SETS = {"blocked": "held-out folds with ARs", "published": "random parts of the test set"}


def report_sections(comparison: Comparison) -> list[Section]:
    blocked = comparison.standings["blocked"]
    sections = [
        Section("Summary", _verdict(comparison), [_overview(comparison)]),
        Section("Data and folds", "\n\n".join(_notes(comparison)), [_folds(blocked)]),
    ]
    best_of_each = _best_first(blocked, "average_precision").drop_duplicates("method").index
    best = {title: blocked.predictions[title] for title in best_of_each}
    sections.append(
        Section(
            "Curves",
            "Blocked predictions of each method, on the features that give it the highest average precision. A "
            "reliability point is a tenth of the steps. A method with no skill can fall below the no-skill line, "
            "because a fold rich in ARs is calibrated on poorer ones.",
            [precision_curves(best, comparison.prevalence), reliability_curves(best)],
        )
    )
    sections.append(_thesis_section(comparison))
    for name, standings in comparison.standings.items():
        if standings.ranking:
            score, heading = SCORE_TITLES[RANKED_BY[name]], f"Ranking, {name}"
            sections.append(
                ranking_section(standings.ranking, score=score, data_sets=_DATA_SETS[name], heading=heading)
            )
        sections.append(_score_section(standings))
    return sections


def summarise_comparison(comparison: Comparison) -> str:
    *notes, verdict = (
        textwrap.fill(text, 100, subsequent_indent="  ") for text in (*_notes(comparison), _verdict(comparison))
    )
    table = _overview(comparison).rename_axis(None).to_string(float_format="{:.3f}".format)
    return "\n".join([*notes, "", table, "", verdict])


def _notes(comparison: Comparison) -> list[str]:
    return [*comparison.notes, *(each.protocol.description for each in comparison.standings.values())]


def _best_first(standings: Standings, score: str = "csi") -> pd.DataFrame:
    return standings.scores.sort_values(score, ascending=False, kind="stable")


def _verdict(comparison: Comparison) -> str:
    best = _best_first(comparison.standings["blocked"]).iloc[0]
    verdict = (
        f"On held-out periods the highest CSI, hits / (hits + misses + false alarms), is that of {best.name}: "
        f"{_interval(best, 'csi')}. Always saying yes scores {comparison.prevalence:.3f}."
    )
    if "published" in comparison.standings:
        verdict += " The published columns come from a balanced random split, and overstate skill on new data."
    return verdict


def _interval(row: pd.Series, score: str) -> str:
    return format_interval(row[score], row[f"{score}_low"], row[f"{score}_high"])


def _overview(comparison: Comparison) -> pd.DataFrame:
    scores = _best_first(comparison.standings["blocked"])
    table = pd.DataFrame({"blocked CSI": scores.apply(_interval, axis="columns", score="csi")}).rename_axis("method")
    if published := comparison.standings.get("published"):
        table["published CSI"] = published.scores["csi"]
        table["blocked accuracy"] = scores["accuracy"]
        table["published accuracy"] = published.scores["accuracy"]
    else:
        table = table.join(scores[["precision", "sensitivity", "average_precision"]].rename(columns=SCORE_TITLES))
    return table


def _thesis_section(comparison: Comparison) -> Section:
    names, columns = _THESIS_SCORES[:3], {}
    theirs = pd.DataFrame(_THESIS, names).T
    for name in names:
        columns[f"{name}, thesis"] = theirs[name]
        for protocol, standings in comparison.standings.items():
            columns[f"{name}, {protocol}"] = standings.scores[name].reindex(theirs.index)
    text = (
        "Vázquez Fernández's figures are for 3-hourly MERRA-2, TECA-BARD's labels and a balanced random split; those "
        "of the curves are on other labels. Only our published protocol (--protocol published) is "
        "like that. Daily, the thesis's KNN has an accuracy of 0.721. Its script scrambles each map before computing "
        "persistence, so no closer agreement is to be expected."
    )
    return Section("Beside the thesis", text, [pd.DataFrame(columns).rename_axis("method")])


def _folds(standings: Standings) -> pd.DataFrame:
    folds = standings.fold_scores.drop_duplicates("fold")
    return folds[["fold", "start", "end", "steps", "ars"]].rename(columns={"ars": "ARs"})


def _score_section(standings: Standings) -> Section:
    """The thesis's tables, one for each set of features, and then the scores that it did not give."""
    groups = [
        (f"Features: {features}", scores.set_index("method"), _THESIS_SCORES)
        for features, scores in standings.scores.groupby("features", sort=False)
    ]
    groups.append(("Scores for rare events", standings.scores.rename_axis("method"), _FURTHER_SCORES))
    tables = []
    for caption, scores, names in groups:
        table = pd.DataFrame({SCORE_TITLES[name]: scores.apply(_interval, axis=1, score=name) for name in names})
        table.attrs["caption"] = caption
        tables.append(table)
    text = (
        f"Scores of all tested steps together. In brackets are 95 % intervals from {RESAMPLES:,} resamples of blocks "
        f"of up to {BLOCK_DAYS} days. A frequency bias of 1 is best, and a Brier score of 0."
    )
    return Section(f"Scores, {standings.protocol.name}", text, tables)
