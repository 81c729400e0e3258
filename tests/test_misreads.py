"""Inputs that are easily read wrongly without a word. Each is read rightly, or refused by name."""

import os
import shutil
import signal
import zipfile

import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import BOX, LAT, LON, like_era5, maps, save, save_grib, transport, weather
from hypothesis import given, settings
from hypothesis import strategies as st
from jobs import MODEL
from synthetic_features import synthetic

import ardask
from ardask import ArdaskError
from ardask.core.timeline import Timeline
from ardask.engine import cluster
from ardask.formats.packing import declared, unpacker
from ardask.train.label_table import read_label_table
from ardask.workflows.labels import write_labels

CLEAN = weather(start="2019-03-13T06")
HOURS, SINCE = np.array([0.0, 3, 6, 9]), "hours since 2019-03-13 06:00:00"


def timed(values, units, **more):
    return CLEAN.assign_coords(time=("time", values, {"units": units, **more}))


def opened(data, tmp_path, name="iwv_2019.nc", **options):
    return ardask.open_archive(save(data, tmp_path / name, **options)).compute()


def forecast():
    issue = ("time", HOURS - 12, {"units": SINCE, "standard_name": "forecast_reference_time"})
    return (
        CLEAN.assign_coords(time=issue)
        .expand_dims(step=[12.0], axis=1)
        .assign_coords(step=("step", [12.0], {"units": "hours"}))
    )


@pytest.mark.parametrize(
    "data",
    [
        timed(HOURS, "hours since 2019-03-13 06"),
        timed(HOURS, "hours since 2019-03-13 00:00:00 -6:00"),
        timed((1552456800 + 3600 * HOURS).astype("f4"), "seconds since 1970-01-01"),
        timed(20190313 + (HOURS + 6) / 24, "day as %Y%m%d.%f"),
        forecast(),
        forecast().assign_coords(valid_time=(("time", "step"), HOURS[:, None], {"units": SINCE})),
        timed(HOURS + 1.5, SINCE, bounds="b")
        .assign_attrs(cell_methods="time: mean")
        .to_dataset()
        .assign(b=(("time", "n"), HOURS[:, None] + [-1.5, 1.5])),
        timed(HOURS, SINCE, bounds="b").to_dataset().assign(b=(("time", "n"), HOURS[:, None] + [-3, 0])),
        CLEAN.drop_vars(["lat", "lon"])
        .to_dataset()
        .assign(latArr=("lat", LAT, {"units": "degrees_north"}), lonArr=("lon", LON, {"units": "degrees_east"})),
        CLEAN.drop_vars(["lat", "lon"]).to_dataset().assign(latitude=("lat", LAT), longitude=("lon", LON)),
        CLEAN.drop_vars("time").to_dataset().assign(t_obs=("time", HOURS, {"units": SINCE})),
        CLEAN.drop_vars("time").rename(time="scan").to_dataset().assign(epoch=("scan", HOURS, {"units": SINCE})),
    ],
)
def test_times_and_axes_as_they_are_meant(data, tmp_path):
    xr.testing.assert_equal(opened(data, tmp_path), CLEAN.sel(BOX))
    with xr.open_dataset(tmp_path / "iwv_2019.nc", decode_times="%Y" not in str(data.coords.get("time"))) as own:
        np.testing.assert_array_equal(ardask.open_archive(own).time, CLEAN.time)


def test_a_name_never_overrules_dates_in_a_variable_of_any_name(tmp_path):
    lone = CLEAN[0].drop_vars("time").to_dataset().assign(obs=((), 0.0, {"units": SINCE}))
    xr.testing.assert_equal(opened(lone, tmp_path, "iwv_20190314_00.nc"), CLEAN[:1].sel(BOX))
    with pytest.raises(ArdaskError, match="made and obs could each be its time"):
        opened(lone.assign(made=lone.obs), tmp_path, "iwv_20190315_00.nc")


def test_check_reads_the_transport_beside_the_water_vapour(tmp_path):
    both = xr.Dataset({"TQV": CLEAN, "IVT": transport(start="2019-03-13T06")})
    assert not ardask.check_archive(save(both, tmp_path / "sound.nc")).faults
    assert not ardask.check_archive(save(both.sel(lat=slice(-60, 0)), tmp_path / "south.nc")).faults
    holed = both.assign(IVT=both.IVT.where(both.lat > -80))
    assert "in its vapour transport" in ardask.check_archive(save(holed, tmp_path / "holed.nc")).faults[0]
    both.IVT.attrs["units"] = "K"
    assert "not those of vapour transport" in ardask.check_archive(save(both, tmp_path / "kelvin.nc")).faults[0]


@pytest.mark.parametrize(
    ("kind", "attributes", "raw", "expected"),
    [
        ("f4", {"missing_value": np.array([-9999.9])}, [-9999.9, 20], [np.nan, 20]),
        ("f4", {"missing_value": "-999"}, [-999, 20], [np.nan, 20]),
        (">i2", {"missing_value": np.array([1e20, -5.0])}, [-5, -32767, 20], [np.nan, np.nan, 20]),
        ("i2", {"scale_factor": np.array([0.5]), "valid_range": np.array([0.0, 70])}, [140, 141], [70, np.nan]),
        (">i2", {"add_offset": np.array([3.0]), "flag_values": np.array([251, 252])}, [250, 251], [253, np.nan]),
        ("u1", {}, [255, 0], [255, 0]),
        ("f2", {"valid_min": np.array([1])}, [0.5, 1], [np.nan, 1]),
    ],
)
def test_attributes_that_are_not_of_the_variables_type(kind, attributes, raw, expected):
    np.testing.assert_array_equal(unpacker(np.dtype(kind), False, declared(attributes))(np.array(raw, kind)), expected)


def wrapped():
    smooth = (xr.zeros_like(CLEAN) + 75 - CLEAN.lat.clip(15, 60)).values + np.linspace(0, 3, len(LON))
    raw = np.rint((smooth - 30) / (50 / 65532)).astype("i8").astype("i2")
    return CLEAN.copy(data=raw).assign_attrs(scale_factor=50 / 65532, add_offset=30.0)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (timed(np.array([0, 3, np.iinfo("i8").min, 9]), SINCE), "stamps are missing"),
        (timed(HOURS, "fortnights after lunch"), "times in 'fortnights after lunch' cannot be read"),
        (wrapped(), "wrapped round"),
    ],
)
def test_what_cannot_be_interpreted_is_refused(data, message, tmp_path):
    with pytest.raises(ArdaskError, match=rf"iwv_2019\.nc: .*{message}"):
        opened(data, tmp_path)


def test_dates_before_the_reform_keep_their_names_and_a_month_may_be_six_digits(tmp_path):
    assert (
        Timeline.from_cf([0, 24], "hours since 1500-03-01", "gregorian").period
        == "1500-03-01T00:00:00 to 1500-03-02T00:00:00"
    )
    assert len(ardask.open_archive(weather(70, "2001-12-20", "D"), start="200201", end="200201")) == 31


def test_daily_and_three_hourly_files_are_not_one_record(tmp_path):
    save(CLEAN, tmp_path / "3hr/prw_3hr.nc")
    save(weather(2, "2019-03-13T12", "D").to_dataset().assign_attrs(frequency="day"), tmp_path / "day/prw_day.nc")
    with pytest.raises(ArdaskError, match=r"prw_day\.nc: is of another dataset than .*prw_3hr\.nc"):
        ardask.open_archive(tmp_path)


def test_real_forecasts_and_satellite_passes_have_their_own_times(shared, tmp_path):
    folder = shared / "data/real"
    assert ardask.open_archive(folder / "forecasts/gfs_pwat_cfgrib_one_lead.nc").time.dt.day.values.tolist() == [11, 12]
    shutil.copy(folder / "forecasts/gfs.t12z.pgrbf120.2p5deg.grib2", grib := tmp_path / "gfs.f120")
    found = ardask.open_archive(tmp_path).compute()
    options = {"indexpath": "", "filter_by_keys": {"shortName": "pwat"}}
    expected = xr.load_dataset(grib, engine="cfgrib", backend_kwargs=options).pwat.sortby("latitude")
    np.testing.assert_array_equal(found[0], expected.sel(latitude=slice(19, 56), longitude=slice(181, 251)))
    assert (found.time.item(), os.listdir(tmp_path)) == (pd.Timestamp("2011-01-15T12").value, ["gfs.f120"])
    passes = ardask.open_archive(folder / "ssmis").time
    np.testing.assert_allclose(passes.dt.hour + passes.dt.minute / 60, [1.92, 14.33], atol=0.3)


@pytest.mark.parametrize("name", ["merra2", "ncep", "ncep-levels"])
def test_no_real_map_is_taken_for_damaged(shared, name):
    assert not ardask.open_archive(shared / "data/real" / name, "global").isnull().any()


@pytest.mark.parametrize("constant", [0, -9.99])
def test_an_undeclared_constant_is_missing(constant, tmp_path):
    is_land = (CLEAN.lat > 40) & (CLEAN.lon > -125)
    xr.testing.assert_equal(opened(CLEAN.where(~is_land, constant), tmp_path), CLEAN.where(~is_land).sel(BOX))
    assert "missing cell" in ardask.check_archive(tmp_path).faults[0]


@settings(max_examples=120)
@given(st.integers(0, 10**9))
def test_random_cf_files_read_as_the_libraries_read_them(tmp_path_factory, seed):
    rng, path = np.random.default_rng(seed), tmp_path_factory.mktemp("cf") / "a.nc"

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    form = pick("NETCDF4", "NETCDF4_CLASSIC", "NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA")
    calendar, (unit, factor) = pick("standard", "noleap", "360_day", "proleptic_gregorian"), pick(("mm", 1), ("cm", 10))
    dims, kind = rng.permutation(["time", "lat", "lon"]).tolist(), pick("f4", "f8", "i2", "i4", "i1")
    axes = {
        "time": np.arange(3) * pick(6, 12, 24),
        "lat": np.arange(10.0, 70, 5)[:: pick(1, -1)],
        "lon": np.arange(170.0, 260, 6) - pick(0, 360),
    }
    with netCDF4.Dataset(path, "w", format=form) as file:
        for name, values in axes.items():
            file.createDimension(name, None if name == dims[0] and pick(True, False) else len(values))
            file.createVariable(name, pick("f4", "f8"), name)[:] = values
        file["time"].setncatts(
            {
                "units": f"{pick('hours', 'minutes', 'days')} since {pick('1850-1-1', '2001-02-28 12:00')}",
                "calendar": calendar,
            }
        )
        filters = (
            {"compression": pick(None, "zlib", "zstd", "bzip2"), "shuffle": pick(True, False)}
            if "4" in form[:7]
            else {}
        )
        fill = np.dtype(kind).type(pick(-99, -1, 127)) if pick(True, False) else None
        variable = file.createVariable("prw", kind, dims, fill_value=fill, **filters)
        variable.units = unit
        if kind[0] == "i":
            variable.setncatts(
                {"scale_factor": np.float32(pick(0.5, 0.625) / factor), "add_offset": np.float32(9 / factor)}
            )
        variable.set_auto_maskandscale(False)
        raw = rng.integers(1, 100, [len(axes[dim]) for dim in dims]) * (1 if kind[0] == "i" else 0.7 / factor)
        if pick(True, False):
            variable.valid_range = np.array([raw.min(), np.quantile(raw, 0.9)], kind)
        if pick(True, False):
            variable.missing_value = raw.astype(kind).flat[7]
        variable[:] = np.where(rng.random(raw.shape) < 0.05 * (fill is not None), fill or 0, raw).astype(kind)
    with netCDF4.Dataset(path) as file:
        expected = xr.DataArray(file["prw"][:].astype(float).filled(np.nan) * factor, {dim: axes[dim] for dim in dims})
    expected = (
        expected.assign_coords(lon=expected.lon % 360 - 360).sortby("lat").sel(BOX).transpose("time", "lat", "lon")
    )
    found = ardask.open_archive(path).compute(scheduler="sync")
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    np.testing.assert_array_equal(found.time, xr.open_dataset(path, drop_variables="prw").time)


@pytest.mark.parametrize("edition", [1, 2])
def test_grib_of_either_edition_and_a_truncated_one(edition, tmp_path):
    path = save_grib(like_era5(CLEAN), tmp_path / "era5.grib", edition)
    xr.testing.assert_allclose(ardask.open_archive(path, block=3).compute(), CLEAN.sel(BOX), atol=0.01)
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(ArdaskError, match="truncated or damaged"):
        ardask.open_archive(path)


def test_grib_messages_for_one_time_must_agree(tmp_path):
    one, other = (save_grib(like_era5(CLEAN + more), tmp_path / "a.grib").read_bytes() for more in (0, 3))
    (path := tmp_path / "twice.grib").write_bytes(one + one)
    xr.testing.assert_allclose(ardask.open_archive(path).compute(), CLEAN.sel(BOX), atol=0.01)
    path.write_bytes(one + other)
    assert "two messages for one map" in ardask.check_archive(path).faults[0]


def test_half_written_transport_is_a_fault_and_ties_at_zero_are_not():
    assert "missing cell" in ardask.check_archive(transport().where(transport().lat < 30, 0)).faults[0]
    ties = maps(np.random.default_rng(0).integers(0, 2, (1, len(LAT), len(LON))) * transport(1).values, LAT, LON)
    assert not ardask.check_archive(ties).faults


def test_unsigned_values_in_a_signed_type(tmp_path):
    attributes = {"scale_factor": 1 / 800, "_Unsigned": "true", "valid_range": np.array([0, -6], "i2")}
    data = CLEAN.copy(data=np.rint(CLEAN.values * 800).astype("u2").view("i2")).assign_attrs(attributes)
    xr.testing.assert_allclose(opened(data, tmp_path), CLEAN.sel(BOX))


def test_a_packed_file_in_a_folder_is_named(tmp_path):
    save(CLEAN, tmp_path / "a.nc")
    (tmp_path / "b.nc.gz").write_bytes(b"\x1f\x8b")
    assert "b.nc.gz: is not a netCDF or GRIB file; unpack it" in ardask.check_archive(tmp_path).faults[0]


def river(values=1, name="ar_binary_tag", steps=4):
    tags = maps(np.zeros((steps, len(LAT), len(LON)), "f4"), LAT, LON, name)
    tags[::2].loc[:, 20:46, -125] = values
    return tags


@pytest.mark.parametrize(
    ("tags", "var"),
    [
        (river(7, "shapemap").where(river() > 0), None),
        (river(7, "object_id"), "object_id"),
        (river(2, "LABELS") + river()[[1, 0, 1, 1]].values, "LABELS==2"),
        (river(0.8, "p") + 0.1, "p >= 0.5"),
    ],
)
def test_tags_are_binary_object_numbers_or_chosen(tags, var, tmp_path):
    assert ardask.make_labels(save(tags, tmp_path / "a.nc"), var=var).values.tolist() == [1, 0, 1, 0]


@pytest.mark.parametrize("value", [2, 0.4, 255, 9999])
def test_other_tags_are_refused(value, tmp_path):
    with pytest.raises(ArdaskError, match=f"holds {value}, where tags are 0 or 1"):
        ardask.make_labels(save(river(value), tmp_path / "a.nc"))


def test_coverage_in_a_file_of_its_own(tmp_path):
    save(river(), tmp_path / "M.ar_tag.mine_v1.3hourly.2001.nc4")
    save(
        (river()[0].drop_vars("time") * 0 + (river().lat > 30)).rename("ar_binary_mask"),
        tmp_path / "M.ar_mask.mine_v1.nc4",
    )
    for inputs in (tmp_path, tmp_path / "*.ar_tag.*"):
        with pytest.raises(ArdaskError, match="does not cover the anchors"):
            ardask.make_labels(inputs)
    ardask.detect_rivers(transport()[:, 50:80, :40], output=tmp_path / "ours", scheme="tempest")
    assert 0 < xr.load_dataset(next(tmp_path.glob("ours/*.ar_mask.*"))).ar_binary_mask.mean() < 1


def test_a_polar_catalogue_does_not_cover_the_pacific(shared):
    with pytest.raises(ArdaskError, match="does not cover the anchors of 'ne-pacific'"):
        ardask.make_labels(path := shared / "data/real/catalogues/Wille_vIVT_2020-01.nc4")
    assert "does not cover" in ardask.check_archive(path).faults[0]
    for region in ("arctic", "antarctic"):
        assert not ardask.check_archive(path, region).faults


def test_labels_carry_their_region_and_rule(demo, tmp_path):
    for region, rule, message in (
        ("chile", None, "made for the region 'chile'"),
        (None, "both", "by the rule landfall, not both"),
    ):
        write_labels(river(), tmp_path / "l.csv", region, "landfall")
        for labels in (tmp_path / "l.csv", ardask.make_labels(river(), region, "landfall")):
            with pytest.raises(ArdaskError, match=message):
                ardask.train_model(demo / "features.zarr", labels, rule=rule)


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
    assert (result.filled > 0, result.values.min().min() > -20) == (True, True)


@pytest.mark.parametrize(
    ("system", "lines"),
    [("sge", ["#$ -l h_vmem=", "#$ -pe smp 2"]), ("lsf", ["#BSUB -W 01:01\n"]), ("slurm", ["#SBATCH -J mine"])],
)
def test_job_scripts_take_settings_in_either_spelling(system, lines, cli, tmp_path):
    own = "name: mine, cores: 2, memory: 4GB, interface: lo, use_stdin: true, job_script_prologue: [module load x]"
    (tmp_path / "jobqueue.yaml").write_text(f"jobqueue: {{{system}: {{{own}, shared_temp_directory: {tmp_path}}}}}")
    options = ["--cluster", system, "--walltime", "01:00:30", "--dry-run"]
    script = cli("check", "x", *options, env=os.environ | {"DASK_CONFIG": str(tmp_path / "jobqueue.yaml")}).stdout
    assert [line for line in [*lines, "module load x"] if line not in script] == []


def test_a_cluster_leaves_the_environment_alone_and_a_signal_waits_for_its_start(monkeypatch):
    before, start = dict(os.environ), cluster.Cluster._start
    monkeypatch.setattr(cluster.Cluster, "_start", lambda self: signal.raise_signal(signal.SIGINT) or start(self))
    with pytest.raises(KeyboardInterrupt), ardask.Cluster(1) as workers:
        ardask.check_archive(CLEAN, cluster=workers)
    assert {name: value for name, value in os.environ.items() if "DASK" not in name}.items() <= before.items()


def test_a_model_that_declares_a_huge_array_is_damaged(tmp_path):
    with zipfile.ZipFile(MODEL) as old, zipfile.ZipFile(tmp_path / "m", "w") as new:
        for name in old.namelist():
            new.writestr(
                name,
                old.read(name)
                .replace(b"'shape': (4, ", b"'shape': (4000000000000, ")
                .replace(b" " * 12 + b"\n", b"\n", 1),
            )
    with pytest.raises(ArdaskError, match="is damaged"):
        ardask.load_model(tmp_path / "m")
