import numpy as np
import pandas as pd
import pytest

import ardask
from ardask import ArdaskError
from ardask.gaps.tables.inputs import find_tables
from ardask.gaps.tables.sites import read_sites
from ardask.workflows.fill_tables import evaluate_table, fill_table

DOWN = "time,a,b\n2018-01-13 00:00,1.50,10\n2018-01-13 01:00,{},20\n2018-01-13 02:00,3.0,{}\n"
ACROSS = ",2018-01-13 00:00,2018-01-13 01:00,2018-01-13 02:00\na,1.50,{},3.0\nb,10,20,{}\n"


@pytest.fixture
def fill(tmp_path):
    def run(text, **options):
        (tmp_path / "in.csv").write_bytes(text.encode())
        fill_table(tmp_path / "in.csv", tmp_path / "out.csv", "linear", **options)
        return (tmp_path / "out.csv").read_bytes().decode()

    return run


@pytest.mark.parametrize("layout", [DOWN, ACROSS])
@pytest.mark.parametrize(
    "save",
    [
        str,
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: text.replace(",", "\t").replace("\n", "\r\n"),
        lambda text: text.replace("2018-01-13", "13/01/2018"),
        lambda text: text.replace("\n", ",\n"),
        lambda text: "Report" + "," * text.split("\n")[0].count(",") + "\n" + text,
    ],
)
def test_only_the_gaps_change(fill, layout, save):
    assert fill(save(layout.format("", "n/a"))) == save(layout.format("2.25", "20"))


def test_flags_have_the_same_layout(fill, tmp_path):
    fill(ACROSS.format("", ""))
    assert pd.read_csv(tmp_path / "out.flags.csv", index_col=0).to_numpy().tolist() == [[0, 1, 0], [0, 0, 1]]


def test_missing_markers(fill):
    assert fill(DOWN.format("0.0", "ERR"), missing=[0, "err"]) == DOWN.format("2.25", "20")
    assert fill(DOWN.format("-99.90", "0"), missing=-99.9) == DOWN.format("2.25", "0")


def test_rows_keep_their_order_and_remarks_their_text(fill):
    text = "note,x,time\nlate,4,2018-01-04\n{}=1+1,{},2018-01-02\n,1,2018-01-01\nall,5,Total\n"
    assert fill(text.format("", "")) == text.format("'", "2")


@pytest.mark.parametrize("heading", ["Time", "Ora"])
def test_hours_with_dots_beside_dates(fill, heading):
    text = f"Date;{heading};a\n13/03/2004;18.00.00;1,5\n13/03/2004;19.00.00;{{}}\n13/03/2004;20.00.00;3,5\n"
    assert fill(text.format("")) == text.format("2,5")


def test_thousands_are_read_where_the_table_shows_them(fill):
    text = "time;a\n2018-01-01;1.000,5\n2018-01-02;{}\n2018-01-03;3.000\n"
    assert fill(text.format("")) == text.format("2000,25")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (DOWN.format("about 2", ""), "line 3, column 2: 'about 2' is not a number"),
        (ACROSS.format("", "inf"), "line 3, column 4: 'inf' is not a number"),
        (DOWN.format("", "").replace("01:00", "00:00"), "line 3.*stands twice"),
        (DOWN.format("", "").replace("2018-01-13 01:00", "soon"), "line 3.*'soon' is not a time"),
        (DOWN.format("", "").replace("2018-01-13", "01/02/2018"), "ambiguous"),
        ("time;a\n2018-01-01;1.234\n2018-01-02;\n2018-01-03;987\n", "'1.234' is ambiguous"),
        ("time,a\n2018-01-01,\n2018-01-02,\n", "no observed value"),
        ("a,b\n1,2\n3,4\n", "no row or column with two or more times"),
    ],
)
def test_bad_tables_are_named_and_nothing_is_written(fill, tmp_path, text, message):
    with pytest.raises(ArdaskError, match=f"in.csv: .*{message}"):
        fill(text)
    assert [path.name for path in tmp_path.iterdir()] == ["in.csv"]


@pytest.mark.parametrize("theirs", ["out.csv", "out.flags.csv"])
def test_other_peoples_files_stay(fill, tmp_path, theirs):
    (tmp_path / theirs).write_text(DOWN.format(7, 7))
    with pytest.raises(ArdaskError, match=f"{theirs}: exists"):
        fill(DOWN.format("", ""))
    assert (tmp_path / theirs).read_text() == DOWN.format(7, 7)


def test_our_output_is_replaced_but_never_an_input(fill, tmp_path):
    fill(ACROSS.format("", ""))
    assert fill(DOWN.format("", "")) == DOWN.format("2.25", "20")
    (tmp_path / "link.csv").symlink_to(tmp_path / "out.csv")
    with pytest.raises(ArdaskError, match="is an input"):
        fill_table(tmp_path / "link.csv", tmp_path / "out.csv")


def test_sites_are_matched_by_name(tmp_path):
    path = tmp_path / "sites.csv"
    path.write_text("Our sites\nStation;Kind;Longitude;Latitude\nB;road;-75,6;6,2\nA;park;-75,5;6,3\nC;park;east;1\n")
    assert read_sites(path, ["a", "b"]).tolist() == [[6.3, -75.5], [6.2, -75.6]]
    with pytest.raises(ArdaskError, match="no row for the sensor 'd'"):
        read_sites(path, ["a", "d"])
    with pytest.raises(ArdaskError, match="line 5: 'east' is not a coordinate"):
        read_sites(path, ["c"])


def test_several_tables_go_into_a_folder(tmp_path):
    (tmp_path / "out").mkdir()
    for name in ("a.csv", "b.CSV", "sites.csv", "out/a.csv", "old.flags.csv"):
        (tmp_path / name).touch()
    found = find_tables([str(tmp_path)], str(tmp_path / "out"), str(tmp_path / "sites.csv"))
    assert found == {tmp_path / name: tmp_path / "out" / name for name in ("a.csv", "b.CSV")}
    with pytest.raises(ArdaskError, match="name a folder"):
        find_tables([str(tmp_path / "[ab].*")], str(tmp_path / "one.csv"), None)
    with pytest.raises(ArdaskError, match="no such file"):
        find_tables([str(tmp_path / "absent.csv")], str(tmp_path / "one.csv"), None)


@pytest.fixture
def waves(tmp_path):
    hours = np.arange(200)[:, None]
    values = 20 + 8 * np.sin(hours / 3) + np.random.default_rng(0).normal(0, 0.3, (200, 8))
    names = ["<script>x</script>", "=1+1", *"cdefgh"]
    pd.DataFrame(values, pd.date_range("2018", periods=200, freq="h"), names).to_csv(tmp_path / "waves.csv")
    return tmp_path / "waves.csv"


def test_evaluation_ranks_the_methods_and_keeps_names_as_text(in_process, waves, tmp_path):
    in_process("fill", waves, "-o", tmp_path / "out.csv", "--method", "mf", "--evaluate")
    scores = pd.read_csv(tmp_path / "out.scores.csv")
    assert len(scores) == 8 * 3
    assert "'=1+1" in set(scores["sensor"])
    assert scores.groupby("method")["rmse"].mean().idxmax() == "linear"
    assert scores.groupby("method")["cells"].sum().to_numpy() == pytest.approx(0.4 * 1600, rel=0.1)
    page = (tmp_path / "out.evaluation.html").read_text()
    assert "Friedman" in page
    assert "Critical-difference diagram" in page
    assert "<script>x" not in page


def test_evaluation_spares_other_peoples_pages(waves, tmp_path):
    (tmp_path / "out.evaluation.html").write_text("mine")
    with pytest.raises(ArdaskError, match="exists"):
        evaluate_table(waves, tmp_path / "out.csv", "linear")


def test_a_real_month(cli, shared, tmp_path):
    folder = shared / "data/real/pm25"
    cli("fill", folder / "gapped-2.csv", "-o", tmp_path / "out.csv", "--missing", 0, "--sites", folder / "sites.csv")
    paths = folder / "gapped-2.csv", folder / "observed-2.csv", tmp_path / "out.csv", tmp_path / "out.flags.csv"
    gapped, truth, filled, flags = (pd.read_csv(path, index_col=0) for path in paths)
    pd.testing.assert_frame_equal(filled.where(gapped != 0, 0), gapped)
    pd.testing.assert_frame_equal(flags == 1, gapped == 0)
    assert (filled > 0).all(axis=None)

    def rmse(estimates):
        return ((estimates - truth).where((gapped == 0) & (truth != 0)) ** 2).mean(axis=1).pow(0.5).mean()

    assert rmse(filled) < 0.94 * rmse(gapped.where(gapped != 0).interpolate(axis=1, limit_direction="both"))


def filled(text, tmp_path, **options):
    (tmp_path / "t.csv").write_text(text)
    ardask.fill_table(tmp_path / "t.csv", tmp_path / "out.csv", **options)
    return (tmp_path / "out.csv").read_text()


def series(heading, *cells, separator=","):
    return f"time{separator}{heading}\n" + "".join(
        f"2019-03-13 0{hour}:00{separator}{cell}\n" for hour, cell in enumerate(cells)
    )


@pytest.mark.parametrize(
    ("text", "estimate"),
    [
        (series("id,lat,P1,durP1,notes", "90001,50.1,11,,", "90001,50.1,{},,", "90001,50.1,13,,"), "12"),
        ("Date,Time,PM10\n13/03/2019,01:00,10\n13/03/2019,02:00,{}\n13/03/2019,03:00,30\n14/03/2019,01:00,30\n", "20"),
        ("time_stamp,pm\n1552456800,10\n1552460400,{}\n1552464000,30\n", "20"),
        (series("wind_dir", 350, "{}", 10), "0"),
        (series("p", '"1,016"', "{}", '"1,024"'), '"1,020"'),
        (series("x", 1181234.561, "{}", 1181234.563), "1181234.562"),
    ],
)
def test_tables_are_filled_as_they_are_meant(text, estimate, tmp_path):
    assert filled(text.format(""), tmp_path, method="linear") == text.format(estimate)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (series("pm", 10, -999, "", 14), "--missing -999"),
        (series("station,value", "S1,10", "S2,200", "S1,", "S2,200", "S1,12"), "several 'station's"),
        (series("p", 998, "", "1.016", separator="\t"), "ambiguous"),
    ],
)
def test_doubtful_tables_are_refused(text, message, tmp_path):
    with pytest.raises(ArdaskError, match=message):
        filled(text, tmp_path)


def test_the_real_uci_table_needs_its_marker_named(shared):
    with pytest.raises(ArdaskError, match="--missing -200"):
        ardask.fill_table(table := shared / "data/real/stations/AirQualityUCI.csv")
    result = ardask.fill_table(table, method="linear", missing=-200)
    readings = pd.read_csv(table).select_dtypes("number")
    assert result.filled == (readings == -200).sum(axis=None)
    assert result.values.min(axis=None) == readings[readings != -200].min(axis=None)
