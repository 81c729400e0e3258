"""A source's series: choosing among them, and giving two sources, or a source and its stores, the same."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ardask.core import series
from ardask.core.errors import ArdaskError
from ardask.core.series import NO_ISSUE, NO_MEMBER, Origins
from ardask.core.timeline import DAY, Timeline
from ardask.fields.lineage import LINEAGE, MEMBERS, labels_of, without
from ardask.reading.source import Source

_LONGEST_LONE_FORECAST = 50 * DAY


def told_apart(source: Source) -> Source:
    """The source, with its series told apart by what its own steps say."""
    steps, labels = source.origins(), labels_of(source.lineage)
    as_forecasts = series.need_issues(steps)
    return source.in_series(series.numbered(steps, labels, as_forecasts) if as_forecasts or len(labels) > 1 else None)


def settled(source: Source) -> Source:
    """One series alone is a plain record."""
    return source if source.timeline.series is None or source.timeline.is_several else source.in_series(None)


def chosen(source: Source, member: Any, issued: Any) -> Source:
    """The part of the source that --member and --issued choose."""
    if member is not None:
        label, labels = series.label_of(member), labels_of(source.lineage)
        if label not in labels:
            has = f"its members are {spoken_members(labels)}" if labels else "it names none"
            raise ArdaskError(f"{source.reference.path}: has no member {label}; {has}")
        if len(labels) > 1:
            source = source.selected(np.flatnonzero(source.origins().members == series.code_of(label)))
        source = replace(source, lineage=without(source.lineage, *MEMBERS) | {MEMBERS[0]: [label]})
    if issued is not None:
        issues = source.origins().issues
        known = Timeline(np.unique(issues[issues != NO_ISSUE]), source.timeline.calendar)
        rows = known.select(issued, issued) if len(known) else np.zeros(0, np.intp)
        if not len(rows):
            has = f"its issues run {known.period}" if len(known) else "it names no issue"
            raise ArdaskError(f"{source.reference.path}: has no forecast that was issued at {issued}; {has}")
        source = source.selected(np.flatnonzero(np.isin(issues, known.seconds[rows])))
    return source


def among_several(masks: Source, member: Any = None, issued: Any = None) -> Source:
    """Masks of one series may well not name it, and are then taken as they are."""
    return settled(chosen(masks, member, issued)) if masks.timeline.is_several else masks


def spoken_members(labels: Sequence[str]) -> str:
    ordered = sorted(labels, key=series.code_of)
    return ", ".join(ordered if len(ordered) < 7 else [*ordered[:3], "...", ordered[-1]])


def require_one_series(source: Source) -> Source:
    if not source.timeline.is_several:
        return source
    steps = source.origins()
    held, options = [], []
    if len(np.unique(steps.members)) > 1:
        held.append(f"the ensemble members {spoken_members(labels_of(source.lineage))}")
        options.append("--member")
    issues = np.unique(steps.issues)
    if source.timeline.is_forecast and len(issues) > 1:
        held.append(f"forecasts issued from {Timeline(issues, source.timeline.calendar).period}")
        options.append("--issued")
    raise ArdaskError(
        f"{source.reference.path}: the input has {' and '.join(held)}, which are never mixed, and this takes "
        f"only one; choose it with {' and '.join(options)}"
    )


def beside(other: Source, main: Source) -> Source:
    """``other``, told apart as ``main`` is, so that no step of one member or issue is paired with another's."""
    timeline, steps = main.timeline, other.origins()
    labels, wanted = labels_of(other.lineage), labels_of(main.lineage)
    if timeline.series is None:
        if not other.timeline.is_several:
            return other
        issues = np.unique(main.origins().issues)
        is_dated = other.timeline.is_forecast and len(issues) == 1 and issues[0] != NO_ISSUE
        issued = Timeline(issues, timeline.calendar).iso()[0] if is_dated else None
        member = wanted[0] if len(wanted) == 1 and len(labels) > 1 else None
        return require_one_series(settled(chosen(other, member, issued)))
    if timeline.is_several and timeline.is_forecast and not series.can_be_forecasts(steps).all():
        raise ArdaskError(f"{other.reference.path}: does not say when it was issued; give the forecasts' own files")
    if len(wanted) > 1 and not labels:
        raise ArdaskError(f"{other.reference.path}: does not say which member it is; give the members' own files")
    if len(labels) < 2 and len(wanted) < 2:
        steps = steps._replace(members=np.full(len(other), series.members_in(timeline.series)[0]))
    elif len(labels) == 1:
        steps = steps._replace(members=np.full(len(other), series.code_of(labels[0])))
    other = other.in_series(series.numbers_of(steps, timeline.is_forecast))
    if not np.diff(other.timeline.keys).all():
        raise ArdaskError(f"{other.reference.path}: has several issues, and the masks none; choose one with --issued")
    return other


def extending(source: Source, stores: Sequence[tuple[Timeline, Mapping[str, Any]]]) -> Source:
    """The source, told apart as if it had come with all that these stores hold. Each is a timeline and attributes."""
    own, held = source.origins(), [held_origins(*one) for one in stores]
    steps = Origins(*map(np.concatenate, zip(own, *held, strict=True)))
    labels = {*labels_of(source.lineage), *(label for _, made in stores for label in held_labels(made))}
    timelines = [source.timeline, *(timeline for timeline, _ in stores)]
    as_forecasts = series.need_issues(steps)
    if not as_forecasts and any(one.is_forecast for one in timelines):
        raise ArdaskError("forecasts cannot share a catalogue with steps of no known issue; choose another output")
    if len(labels) > 1 and (steps.members == NO_MEMBER).any():
        raise ArdaskError("members cannot share a catalogue with steps of no known member; choose another output")
    numbers = series.numbered(steps, labels, as_forecasts)
    is_a_forecast = as_forecasts and (steps.seconds - steps.issues).max() <= _LONGEST_LONE_FORECAST
    if np.ptp(numbers) or is_a_forecast or any(one.series is not None for one in timelines):
        lineage = without(source.lineage, *MEMBERS) | ({MEMBERS[0]: sorted(labels)} if labels else {})
        return replace(source, lineage=lineage).in_series(numbers[: len(source)])
    return source


def held_labels(made: Mapping[str, Any]) -> list[str]:
    """The members' labels of a store with these attributes."""
    return [*made.get(series.MEMBER, ())] or labels_of(made.get(LINEAGE, {}))


def held_origins(timeline: Timeline, made: Mapping[str, Any]) -> Origins:
    labels, issues = held_labels(made), np.full(len(timeline), made.get(series.ISSUED, NO_ISSUE))
    if timeline.series is None:
        return Origins(timeline.seconds, np.full(len(timeline), series.code_of(labels[0] if labels else "")), issues)
    issues = timeline.issues.seconds if timeline.is_forecast else issues
    return Origins(timeline.seconds, series.members_in(timeline.series), issues)
