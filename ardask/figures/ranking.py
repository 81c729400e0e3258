"""A ranking as a report section: Friedman's test in words, and the critical-difference diagram."""

from matplotlib.figure import Figure

from ardask.core.ranking import ALPHA, Ranking
from ardask.figures.page import Section

_INK, _ACCENT = "#1c2733", "#c2452d"


def ranking_section(ranking: Ranking, *, score: str, data_sets: str, heading: str = "Ranking") -> Section:
    """``score`` names what was ranked, such as "RMSE", and ``data_sets`` the rows, such as "sensors"."""
    test = (
        f"{len(ranking.mean_ranks)} methods were ranked by {score} on each of {ranking.data_sets} {data_sets}; "
        f"rank 1 is the best. Friedman's statistic is {ranking.statistic:.2f} (p = {ranking.p_value:.2g})."
    )
    verdict = (
        f"The methods differ at the {ALPHA:.0%} level. Two of them differ when their mean ranks are Nemenyi's critical "
        f"distance, {ranking.critical_distance:.2f}, or more apart. A bar joins methods that cannot be told apart."
        if ranking.significant
        else f"That shows no difference at the {ALPHA:.0%} level, so the order below may be chance."
    )
    return Section(heading, f"{test} {verdict}", [critical_difference_diagram(ranking)])


def critical_difference_diagram(ranking: Ranking) -> Figure:
    """Mean ranks on one axis, with the better half named on the left. The y unit is one line of text."""
    ranks, groups = ranking.mean_ranks, ranking.groups()
    count = len(ranks)
    on_left = (count + 1) // 2
    first_name = 1 + 0.4 * len(groups)
    top, bottom = -2.6, first_name + on_left
    figure = Figure(figsize=(9, 0.26 * (bottom - top)), layout="constrained")
    figure.set_label("Critical-difference diagram. Best first: " + ", ".join(map(str, ranks.index)))
    axes = figure.subplots()
    axes.set(ylim=(bottom, top), yticks=[], xticks=range(1, count + 1))
    axes.spines[["left", "right", "bottom"]].set_visible(False)
    axes.spines["top"].set(position=("data", 0), bounds=(1, count))
    axes.xaxis.tick_top()

    axes.plot([1, 1 + ranking.critical_distance], [-1.7, -1.7], color=_INK, marker="|")
    axes.text(1, -2.05, f"critical distance {ranking.critical_distance:.2f}", fontsize=9)
    margin = 0.03 * count
    for place, (name, rank) in enumerate(ranks.items()):
        left = place < on_left
        edge = 1 - margin if left else count + margin
        line = first_name + (place if left else count - 1 - place)
        axes.plot([rank, rank, edge], [0, line, line], color=_INK, linewidth=0.8)
        label = f"{name} ({rank:.2f}) " if left else f" ({rank:.2f}) {name}"
        axes.text(edge, line, label, ha="right" if left else "left", va="center", parse_math=False)
    for row, group in enumerate(groups):
        span = [ranks[group[0]] - margin / 4, ranks[group[-1]] + margin / 4]
        axes.plot(span, [0.5 + 0.4 * row] * 2, color=_ACCENT, linewidth=3, solid_capstyle="round")
    return figure
