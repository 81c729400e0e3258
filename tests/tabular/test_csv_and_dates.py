import csv
from datetime import datetime, timedelta

import cftime
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ardask.core.errors import ArdaskError
from ardask.tabular import tables
from ardask.tabular.dates import parse_times
from ardask.tabular.tables import read_rows, write_csv, write_rows

ROWS = [
    ["time", "Medellín", "Itagüí"],
    ["2018-01-01 00:00", "1,5", "-2,25"],
    ["2018-01-01 01:00", "", "3,5"],
    ["2018-01-01 02:00", "4,5", "7,25"],
]


def save(path, rows, encoding="utf-8", **dialect):
    with open(path, "w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("separator", [",", ";", "\t", "|"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_file_is_read_and_written_back_byte_for_byte(tmp_path, encoding, separator, line_end):
    source = save(tmp_path / "in.csv", ROWS, encoding, delimiter=separator, lineterminator=line_end)
    rows = read_rows(source)
    assert rows.to_numpy().tolist() == ROWS
    write_rows(rows, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == source.read_bytes()


def test_a_windows_code_page_survives(tmp_path):
    source = save(tmp_path / "in.csv", ROWS, "cp1252", delimiter=";")
    write_rows(read_rows(source), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes() == source.read_bytes()


def test_a_few_accents_in_utf8_are_read_as_they_are(tmp_path):
    rows = [["", "2018-01-01 00:00"], ["Raë födî-daçsâmâ", "1.5"]]
    assert read_rows(save(tmp_path / "in.csv", rows)).to_numpy().tolist() == rows


def test_titles_are_padded_and_empty_rows_dropped(tmp_path):
    rows = read_rows(save(tmp_path / "in.csv", [["Report"], [], ["", "", ""], *ROWS, ["  "]], delimiter=";"))
    assert rows.index.tolist() == [1, 4, 5, 6, 7]
    assert rows.to_numpy().tolist() == [["Report", "", ""], *ROWS]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"a,b\n" * 50 + b"1,\0\n", "not text"),
        (b"\n,,\n", "empty"),
        (bytes(range(256)) * 9, "not text"),
        (b'a,b\n"1,2\n3,4\n', "quotation"),
    ],
)
def test_unreadable_files_are_named(tmp_path, content, cause):
    (tmp_path / "bad.csv").write_bytes(content)
    with pytest.raises(ArdaskError, match=f"bad.csv.*{cause}"):
        read_rows(tmp_path / "bad.csv")


def test_a_huge_file_is_refused_unread(tmp_path):
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(tables.MAX_BYTES + 1)
    with pytest.raises(ArdaskError, match="limit"):
        read_rows(tmp_path / "huge.csv")


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y-%m-%d %H:%MZ",
        "%Y/%m/%d %H:%M",
        "%Y%m%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M %p",
        "%m/%d/%y %H:%M",
        "%d.%m.%Y %H:%M",
        "%d %b %Y %H:%M",
        "%d-%b-%Y %H:%M:%S",
        "%B %d, %Y, %H:%M",
        "%a, %d %b %Y %H:%M:%S GMT",
    ],
)
@given(start=st.datetimes(datetime(1990, 1, 1), datetime(2030, 1, 1)))
def test_date_spellings(spelling, start):
    dates = [start.replace(second=0, microsecond=0) + timedelta(hours=101 * step) for step in range(6)]
    assert parse_times([date.strftime(spelling) for date in dates]).iso().tolist() == [d.isoformat() for d in dates]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["2018-03-25T01:00+01:00", "2018-03-25T03:00+02:00"], ["2018-03-25T00:00", "2018-03-25T01:00"]),
        (["25/03/2018 01:00 -0500"], ["2018-03-25T06:00"]),
        (["13/1/2018", "13/1/2018 1:00", "13/1/2018 24:00"], ["2018-01-13", "2018-01-13T01", "2018-01-14"]),
        (["2400-02-29 03:00"], ["2400-02-29T03"]),
        ([], []),
    ],
)
def test_zones_midnights_and_far_years(texts, expected):
    np.testing.assert_array_equal(parse_times(texts).seconds, np.array(expected, "datetime64[s]").astype(int))


def test_model_calendars():
    timeline = parse_times(["2001-02-30T06:00:00", "2300-12-30"], "360_day")
    assert timeline.dates().tolist() == [cftime.Datetime360Day(2001, 2, 30, 6), cftime.Datetime360Day(2300, 12, 30)]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["01/02/2024", "01/03/2024"], "'01/02/2024' is ambiguous.*1996-12-31"),
        (["13/02/2024", "02/13/2024"], "'02/13/2024' is not a date"),
        (["2001-02-30"], "'2001-02-30' is not a date"),
        (["2001-02-03", ""], "'' is not a date"),
        (["2001-02-03 25:00"], "25:00' is not a date"),
        (["43101.5"], "'43101.5' is not a date"),
    ],
)
def test_bad_dates_are_named(texts, message):
    with pytest.raises(ArdaskError, match=message):
        parse_times(texts)


def test_text_stays_text_and_numbers_stay_numbers(tmp_path):
    frame = pd.DataFrame({"=name": ["=1+1", "@x", "-2+3", "-1.5e-3", None], "value": [-1.5, 2, np.nan, 4, 5]})
    write_csv(frame, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "'=name,value\n'=1+1,-1.5\n'@x,2.0\n'-2+3,\n-1.5e-3,4.0\n,5.0\n"


def test_a_table_with_no_rows_keeps_its_header(tmp_path):
    write_csv(pd.DataFrame(columns=["start", "end"]), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "start,end\n"
