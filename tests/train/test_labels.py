"""Reading labels, and joining them to steps by time."""

import numpy as np
import pandas as pd
import pytest
from synthetic_features import synthetic, timeline_of

import ardask
from ardask import ArdaskError
from ardask.core.timeline import Timeline
from ardask.train.examples import load_examples
from ardask.train.label_table import read_label_table

FEATURES, LABELS = synthetic(200)
TIMES, Y = LABELS.indexes["time"], LABELS.to_numpy() > 0


def table(header, row, stamp="%Y-%m-%dT%H:%M:%S", words=("0", "1")):
    lines = [row.format(t=time.strftime(stamp), y=words[int(y)]) for time, y in zip(TIMES, Y, strict=True)]
    return "\n".join([header, *lines]) + "\n"


@pytest.mark.parametrize(
    "text",
    [
        table("time,ar", "{t},{y}"),
        table("", "{t},{y}"),
        table("My labels\n\nAR;Time (UTC)", "{y};{t}\n;", "%d/%m/%Y %H:%M", ("FALSE", "TRUE")),
        table("fecha;río", "{t};{y}", "%d.%m.%Y %H:%M", ("0,0", "1,0")),
        table("time\tprobability\tar", "{t}\t0.5\t{y}", "%m/%d/%Y %I:%M %p", ("0.0", "1.0")),
        table(",Date,Time,landfall", "7,{t},{y}", "%Y-%m-%d,%H:%M", ("no", "yes")),
        table("time,ar", "{t},{y}") * 2,
    ],
    ids=["plain", "no header", "title", "spanish", "steps", "date and time", "concatenated"],
)
def test_csv_as_people_save_it(text, tmp_path):
    (tmp_path / "labels.csv").write_text(text, encoding="utf-8-sig")
    examples = load_examples(FEATURES, tmp_path / "labels.csv")
    assert np.array_equal(examples.y, Y)
    assert examples.labels.rule is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,ar\n2001-01-01,1\n\n2001-01-02,2\n", "line 4: '2' is not a label"),
        ("time,ar\n2001-01-01,1\nsoon,0\n", "'soon' is not a date"),
        ("time,ar\n01/02/2001,1\n01/03/2001,0\n", "ambiguous"),
        ("time,ar\n2001-01-01,1\n2001-01-01,0\n", "2001-01-01T00:00:00 is labelled both 0 and 1"),
        ("time,a,b\n2001-01-01,1,0\n", "one named ar"),
        ("time,ar\n", "found no labels"),
        ("time,ar\n1990-01-01,1\n1990-01-02,0\n", "no time stamp is in both .*2001-01-01.*1990-01-02"),
        ("time,ar\n2001-01-01,0\n2001-01-02,0\n1990-01-01,1\n", "all 2 steps .* are labelled 0"),
    ],
)
def test_bad_labels_are_refused_by_name(text, message, tmp_path):
    (tmp_path / "labels.csv").write_text(text)
    with pytest.raises(ArdaskError, match=message) as refusal:
        load_examples(FEATURES, tmp_path / "labels.csv")
    assert "labels.csv" in str(refusal.value)


def test_join_is_by_time_and_reports_what_it_leaves_out():
    features = FEATURES.isel(time=slice(0, 190)).copy(deep=True)
    features["valid"][50:53] = False
    features["image_h0"][50:53] = np.nan
    labels = LABELS.to_series().iloc[5:].mask(lambda series: series.index == TIMES[20]).sample(frac=1, random_state=0)
    examples = load_examples(features, labels)
    expected = np.setdiff1d(np.arange(5, 190), [20, 50, 51, 52])
    assert np.array_equal(examples.positions, expected)
    assert np.array_equal(examples.y, Y[expected])
    assert np.array_equal(examples.matrix(["image_h0"]), FEATURES["image_h0"].to_numpy()[expected].reshape(-1, 9))
    for count in ("no label, left out: 6 ", "Invalid steps, left out: 3 ", "no step, left out: 10 "):
        assert count in " ".join(examples.notes)


def test_half_hour_stamps_pair_with_the_start_of_their_hour():
    hourly, _ = synthetic(600, start="2001-01-01T00:30", freq="1h")
    examples = load_examples(hourly, LABELS)
    assert np.array_equal(examples.positions, np.arange(0, 600, 3))
    assert np.array_equal(examples.y, Y)
    assert "00:30 with 00:00" in examples.notes[1]
    with pytest.raises(ArdaskError, match="no time stamp is in both"):
        load_examples(FEATURES.assign_coords(time=TIMES + pd.Timedelta("20min")), LABELS)


def test_every_keeps_the_first_step_of_each_day():
    assert np.array_equal(load_examples(FEATURES, LABELS, every="24h").positions, np.arange(0, 200, 8))


def test_other_calendars_join_by_date(tmp_path):
    features, labels = synthetic(200, start="2001-02-20", calendar="360_day")
    pd.DataFrame({"time": timeline_of(labels).iso(), "ar": Y}).to_csv(tmp_path / "labels.csv")
    assert np.array_equal(load_examples(features, tmp_path / "labels.csv").y, Y)
    assert np.array_equal(load_examples(synthetic(200, calendar="noleap")[0], LABELS).y, Y)


STEPS = Timeline.from_dates(pd.date_range("2018-01-15", periods=24, freq="3h"))


def labelled(text, tmp_path):
    (tmp_path / "l.csv").write_text(text)
    timeline, values = read_label_table(tmp_path / "l.csv", STEPS)
    return [stamp[8:13] for stamp in timeline[values == 1].iso()], int((values == 0).sum())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("time,ar\n2018-01-15 21:00 UTC-3,1\n", (["16T00"], 0)),
        ("time (UTC-3),ar\n2018-01-15 21:00,1\n", (["16T00"], 0)),
        ("date,hour,ar\n2018-01-15,0,0\n2018-01-15,21,1\n", (["15T21"], 1)),
        ("landfall\n2018-01-15 04:00\n2018-01-15 12:00\n", (["15T03", "15T12"], 2)),
        (
            "start,end,place\n2018-01-15 03:00,2018-01-15 06:00,a\n2018-01-15 12:00,2018-01-15 12:00,b\n",
            (["15T03", "15T06", "15T12"], 1),
        ),
    ],
)
def test_label_times(text, expected, tmp_path):
    assert labelled(text, tmp_path) == expected


@pytest.mark.parametrize(
    "text", ["time,ar\n18/01/15,1\n", "time (PST),ar\n2018-01-15,1\n", "time,ar\n2018-01-15 03:00 EST,1\n"]
)
def test_ambiguous_label_times_are_refused(text, tmp_path):
    with pytest.raises(ArdaskError, match="ambiguous"):
        labelled(text, tmp_path)


def test_labels_that_lost_their_column_are_no_list_of_landfalls(tmp_path):
    with pytest.raises(ArdaskError, match="evenly spaced"):
        labelled("\n".join(["time", *STEPS.iso()]), tmp_path)


def test_a_list_of_landfall_days_trains_a_model():
    features, labels = synthetic(freq="1D")
    days = pd.DataFrame({"date": labels.time[labels == 1].dt.strftime("%Y-%m-%d")})
    assert ardask.train_model(features, days, method="logistic").training.scores["blocked"]["csi"]["value"] > 0.7
