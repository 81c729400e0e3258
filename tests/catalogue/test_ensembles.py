"""Members and forecasts: each equals its own run, and what is missing lowers no chance."""

import random

import eccodes
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import save, transport
from jobs import MODEL, simulated
from oracles import cell_areas
from scenes import as_member, components, messages, read, write

import ardask
from ardask import ArdaskError
from ardask.core.region import WHOLE_INPUT
from ardask.core.timeline import Timeline
from ardask.fields.quantities import IWV
from ardask.reading.opening import open_source

ISSUES, LEADS = pd.date_range("2021-12-31", periods=2, freq="12h"), pd.to_timedelta([0, 6, 12, 18, 24, 30], "h")
MEMBERS = [0, 1, 2]
LAT, LON = np.arange(-90, 91, 3.0), np.arange(-180, 180, 3.0)
OPTIONS = {"scheme": "tempest", "region": "western-europe"}


def weather(issue, member):
    own = transport(len(LEADS), LAT, LON, seed=10 * issue + member, start=ISSUES[issue], freq="6h")
    return own.assign_attrs(units="kg m-1 s-1")


def by_lead(issue, member):
    return weather(issue, member).rename(time="step").assign_coords(step=LEADS)


CUBE = xr.concat(
    [xr.concat([by_lead(issue, member) for member in MEMBERS], pd.Index(MEMBERS, name="number")) for issue in (0, 1)],
    pd.Index(ISSUES, name="time"),
)
VALID = CUBE.time + CUBE.step


def each_file(folder, name, form):
    for issue, member in np.ndindex(2, 3):
        save(form(issue, member), folder / name.format(ISSUES[issue], member))
    return folder


def gefs(folder):
    for issue, member, lead in np.ndindex(2, 3, len(LEADS)):
        own = messages(components(weather(issue, member)[[lead]]), issued=ISSUES[issue], **as_member(member))
        write(folder / f"{issue}/gep{member:02}.pgrb2a.f{lead:03}", own[:1])
        write(folder / f"{issue}/gep{member:02}.pgrb2b.f{lead:03}", own[1:])
    return folder


def one_grib(folder):
    each = (
        messages(components(weather(issue, member)), issued=ISSUES[issue], **as_member(member))
        for member, issue in np.ndindex(3, 2)
    )
    return write(folder / "ens.grib2", *each)


def weatherbench(folder):
    data = CUBE.rename(step="prediction_timedelta").transpose(..., "lon", "lat").to_dataset()
    data.chunk(time=1, number=-1, prediction_timedelta=1).to_zarr(folder / "a.zarr")
    return folder / "a.zarr"


FORECASTS = {
    "cfgrib": lambda folder: save(CUBE.transpose("number", ...).assign_coords(valid_time=VALID), folder / "a.nc"),
    "xarray": lambda folder: CUBE,
    "weatherbench": weatherbench,
    "gencast": lambda folder: save(
        CUBE.assign_coords(datetime=VALID)
        .drop_vars(["time", "number"])
        .rename(time="batch", number="sample")
        .rename(step="time"),
        folder / "a.nc",
    ),
    "a file each": lambda folder: each_file(
        folder,
        "{:%Y%m%d%H}/mem{:02}.nc",
        lambda issue, member: weather(issue, member).assign_coords(forecast_reference_time=ISSUES[issue]),
    ),
    "gefs": gefs,
    "one grib": one_grib,
}


@pytest.fixture(scope="module")
def alone():
    each = [
        [ardask.tag_rivers(weather(issue, member), "tempest").ar_binary_tag for member in MEMBERS] for issue in (0, 1)
    ]
    return np.array(each)


@pytest.fixture(scope="module")
def forecast(tmp_path_factory):
    """Member 2 of the second issue lacks its last two leads."""
    folder = tmp_path_factory.mktemp("forecast")
    FORECASTS["a file each"](folder / "in")
    short = weather(1, 2)[:-2].assign_coords(forecast_reference_time=ISSUES[1])
    save(short, folder / f"in/{ISSUES[1]:%Y%m%d%H}/mem02.nc")
    return ardask.detect_rivers(folder / "in", output=folder / "out", ids=True, **OPTIONS)


@pytest.mark.parametrize("layout", FORECASTS)
def test_each_member_of_each_issue_equals_its_own_run(layout, alone, tmp_path):
    tags = ardask.tag_rivers(FORECASTS[layout](tmp_path), "tempest").ar_binary_tag.compute()
    tags = tags.assign_coords(lon=(tags.lon + 180) % 360 - 180).sortby(["lat", "lon"])
    assert (tags.dims[:3], tags.member.values.tolist()) == (("issued", "member", "time"), MEMBERS)
    for place, issue in enumerate(ISSUES):
        np.testing.assert_array_equal(tags.sel(issued=issue, time=issue + LEADS), alone[place])
    assert tags.sel(issued=ISSUES[1], time=ISSUES[0]).isnull().all()


CLIMATES = {
    "cmip": ("ivt_6hr_r{}i1p1f1_gn.nc", "r{}i1p1f1"),
    "cesm": ("b.e21.BHISTcmip6.f09_g17.LE2-1231.01{}.cam.h2.IVT.nc", "1231.01{}"),
    "member_id": (None, "r{}i1p2f1"),
}


@pytest.mark.parametrize("layout", CLIMATES)
def test_a_climate_ensemble_has_each_member_s_own_tables(layout, tmp_path):
    name, label = CLIMATES[layout]
    labels, each = [label.format(one) for one in (0, 1)], [weather(1, member) for member in (0, 1)]
    if name:
        inputs = [save(one, tmp_path / name.format(member)) for member, one in enumerate(each)]
    else:
        inputs = save(xr.concat(each, xr.DataArray(labels, dims="member_id", name="member_id")), tmp_path / "a.nc")
    both = ardask.detect_rivers(inputs, output=tmp_path / "both", **OPTIONS)
    second = ardask.detect_rivers(inputs, output=tmp_path / "second", member=labels[1], **OPTIONS)
    for table in ("steps", "objects", "tracks", "landfalls", "events", "yearly", "monthly"):
        own, numbers = (
            getattr(both, table),
            ["track", "tracks", "family", "event", "split_from", "merged_into", "member"],
        )
        pair = own[own.member == labels[1]].reset_index(drop=True), getattr(second, table)
        pd.testing.assert_frame_equal(*(one.drop(columns=numbers, errors="ignore") for one in pair), check_dtype=False)
    tags = xr.open_mfdataset(tmp_path.glob("both/*.ar_tag.*"), data_vars="minimal", compat="equals").ar_binary_tag
    frequency, own = xr.load_dataset(both.folder / "frequency.nc"), tags.mean("time").load()
    xr.testing.assert_allclose(frequency.member_frequency.drop_attrs(), own.drop_attrs())
    np.testing.assert_allclose(frequency.frequency_spread, own.std("member", ddof=1), atol=1e-6)
    assert frequency.member.values.tolist() == labels
    assert "The members&#39; spread" in (both.folder / "report.html").read_text()
    again = ardask.track_rivers(both.folder, tmp_path / "again", data=inputs, region=OPTIONS["region"])
    pd.testing.assert_frame_equal(again.events, both.events)


def test_a_missing_member_or_lead_lowers_no_probability(forecast, alone):
    expected = alone.copy()
    expected[1, 2, -2:] = np.nan
    found = xr.load_dataset(forecast.folder / "ensemble.nc")
    for place, issue in enumerate(ISSUES):
        own = found.sel(issued=issue, time=issue + LEADS)
        np.testing.assert_allclose(own.ar_probability, np.nanmean(expected[place], axis=0), rtol=1e-6)
        np.testing.assert_array_equal(own.known_members, np.isfinite(expected[place]).sum(axis=0))
        (path,) = forecast.folder.glob(f"*.ar_tag.*.{issue:%Y%m%d%H}.nc4")
        np.testing.assert_array_equal(xr.load_dataset(path).ar_binary_tag[0], expected[place])
    assert (found.any_coast_probability >= found.coast_probability.max("lat")).sum() == 2 * len(LEADS)
    assert (forecast.objects.groupby("track")[["member", "issued"]].nunique() == 1).all(axis=None)
    assert (forecast.folder / "report.html").read_text().count("AR 3 or more") == 1


@pytest.mark.parametrize("seed", range(3))
def test_members_issues_and_leads_may_come_in_any_order(seed, forecast, tmp_path):
    rng, out = random.Random(seed), tmp_path / "out"
    pieces = [
        (path, part) for path in sorted(forecast.folder.parent.glob("in/*/*.nc")) for part in (slice(2), slice(2, 6))
    ]
    rng.shuffle(pieces)
    for number, some in enumerate((pieces[:1], pieces[1:2], pieces[2:7], pieces[7:])):
        files = [
            save(xr.load_dataset(path).isel(time=part), tmp_path / f"{number}/{place}/{path.name}")
            for place, (path, part) in enumerate(some)
        ]
        found = ardask.detect_rivers(files, output=out, ids=True, block=5, name="mem", **OPTIONS)
    for table in ("steps", "objects", "tracks", "landfalls", "events"):
        pd.testing.assert_frame_equal(getattr(found, table), getattr(forecast, table))
    assert len([*out.glob("[!.]*")]) == len([*forecast.folder.glob("[!.]*")])
    xr.testing.assert_equal(*(xr.load_dataset(one / "ensemble.nc") for one in (out, forecast.folder)))


def test_a_forecast_may_begin_with_its_analysis_alone(tmp_path):
    for leads in ([0], slice(1, None)):
        pieces = ardask.detect_rivers(CUBE.isel(time=0, step=leads), output=tmp_path / "pieces", **OPTIONS)
    whole = ardask.detect_rivers(CUBE.isel(time=0), output=tmp_path / "whole", **OPTIONS)
    pd.testing.assert_frame_equal(pieces.tracks, whole.tracks)
    assert len([*pieces.folder.glob("[!.]*")]) == len([*whole.folder.glob("[!.]*")])


def test_sites_attribute_plot_and_outlines_take_members(forecast, tmp_path):
    inputs, at = forecast.folder.parent / "in", pd.DataFrame({"name": ["a", "b"], "lat": [42, -45], "lon": [-9, 30]})
    found, tags = (
        ardask.measure_sites(forecast, inputs, at, tmp_path / "sites"),
        ardask.tag_rivers(weather(1, 1), "tempest"),
    )
    lone = ardask.measure_sites(tags, weather(1, 1), at)
    for name in ("series", "spells"):
        table = getattr(found, name).query("member == 1 and issued == @ISSUES[1]").reset_index(drop=True)
        same = [one for one in getattr(lone, name) if one != "tracks"]
        pd.testing.assert_frame_equal(table[same], getattr(lone, name)[same])
    assert "The plumes" in (tmp_path / "sites/report.html").read_text()
    with pytest.raises(ArdaskError, match="does not say"):
        ardask.measure_sites(forecast, weather(1, 1), at)

    shares = ardask.attribute_field(forecast, inputs, tmp_path / "shares", var="IVT", issued=ISSUES[1].isoformat())
    np.testing.assert_allclose(
        shares.maps.member_share.sel(member=1), ardask.attribute_field(tags, weather(1, 1)).maps.share, atol=1e-6
    )
    assert set(shares.tracks.member) == set(MEMBERS)

    track = forecast.tracks.query("member == 1").track.iloc[-1]
    assert "member 1" in ardask.plot_rivers(inputs, catalogue=forecast, track=track).axes[0].get_title()
    assert "chance" in ardask.plot_rivers(inputs, catalogue=forecast, time="2022-01-01").get_label()
    assert ardask.write_outlines(forecast, tmp_path / "gis", track=track) == (forecast.objects.track == track).sum()


def test_a_climatology_pools_the_members():
    own = transport(40, LAT, LON, freq="6h").assign_attrs(units="kg m-1 s-1")
    twice = xr.concat([own, own], "member")
    alone, both = (ardask.make_climatology(one, scheme="mundhenk", short=True) for one in (own, twice))
    xr.testing.assert_allclose(both, alone, rtol=0.02)


def test_what_takes_one_series_says_so():
    with pytest.raises(ArdaskError, match=r"members 0, 1, 2 and forecasts .* --member and --issued"):
        read(CUBE)
    with pytest.raises(ArdaskError, match="takes only one"):
        ardask.extract_features((CUBE / 20).rename("IWV").assign_attrs(units="mm"))
    np.testing.assert_array_equal(read(CUBE, member=2, issued="2021-12-31T12"), weather(1, 2))
    with pytest.raises(ArdaskError, match="has no member 7; its members are 0, 1, 2"):
        read(CUBE, member=7)


def test_forecasts_are_verified_by_lead(forecast, alone, tmp_path):
    analysis = ardask.tag_rivers(transport(8, LAT, LON, start=ISSUES[0], freq="6h"), "tempest").compute()
    found = ardask.score_catalogue(forecast.folder, analysis, tmp_path)
    members, areas = alone.copy(), cell_areas(LAT, LON, 1)
    members[1, 2, -2:] = np.nan
    scores = found.scores.pivot_table("value", "lead_hours", "score")
    for place, lead in enumerate(LEADS):
        chances, came = np.nanmean(members[:, :, place], axis=1), analysis.ar_binary_tag.sel(time=ISSUES + lead).values
        brier, rate = (np.average(one.mean(axis=0), weights=areas) for one in ((chances - came) ** 2, came))
        own = scores.loc[lead / pd.Timedelta("1h")]
        assert (own.brier, own.brier_skill) == pytest.approx((brier, 1 - brier / rate / (1 - rate)), abs=1e-4)
    last = found.reliability.query("lead_hours == 30 and bin == 0").iloc[0]
    assert last.observed == pytest.approx(np.average(came, weights=areas * (chances == 0)), abs=1e-4)
    perfect = ardask.score_catalogue(forecast.folder, analysis, member=0, issued="2021-12-31T00").scores
    assert perfect.groupby("score").value.max()[["brier", "landfall_distance_km"]].tolist() == pytest.approx(
        [0, 0], abs=1e-2
    )


@pytest.mark.parametrize(
    ("name", "members", "is_forecast"), [("wgust_ens.grib", 50, True), ("era5-levels-members.grib", 10, False)]
)
def test_real_layouts_once_relabelled_as_vapour(shared, name, members, is_forecast, tmp_path):
    relabelled = []
    with (shared / "data/real/ensembles" / name).open("rb") as file:
        while handle := eccodes.codes_grib_new_from_file(file):
            if eccodes.codes_get(handle, "shortName") != "z" and eccodes.codes_get(handle, "level") != 500:
                values = eccodes.codes_get_values(handle)
                for key, value in {"typeOfLevel": "surface", "paramId": 137, "stepType": "instant"}.items():
                    eccodes.codes_set(handle, key, value)
                eccodes.codes_set_values(handle, 10 + 30 * (values - values.min()) / np.ptp(values))
                relabelled.append(eccodes.codes_get_message(handle))
            eccodes.codes_release(handle)
    path = write(tmp_path / "a.grib", relabelled)
    source = open_source(path, WHOLE_INPUT, ardask.Cluster.ambient().map, (IWV,), several=True)
    assert (len(source), len(source.timeline.each_series())) == (len(relabelled), members)
    assert source.timeline.is_forecast == is_forecast
    assert np.array_equal(Timeline.from_keys(source.timeline.keys).seconds, source.timeline.seconds)


def test_a_model_takes_no_context_from_another_member(tmp_path):
    """The second carries on where the first ends."""
    own = [simulated(12).isel(time=part) for part in (slice(6), slice(6, 12))]
    for member, one in enumerate(own):
        both = ardask.detect_rivers(one.assign_coords(number=member), MODEL, tmp_path / "both")
    second = ardask.detect_rivers(own[1], MODEL, tmp_path / "second")
    assert both.steps.query("member == 1").probability.tolist() == second.steps.probability.tolist()


def test_one_forecast_by_several_schemes_and_its_picture(tmp_path):
    data = CUBE.isel(time=0, number=0, drop=False).drop_vars("number")
    found = ardask.detect_rivers(data, output=tmp_path / "out", scheme=["tempest", "reid"], region=OPTIONS["region"])
    assert (found["consensus"].steps.issued == ISSUES[0]).all()
    assert "issued 2021-12-31" in ardask.plot_rivers(data, catalogue=found).axes[0].get_title()
    at = pd.DataFrame({"name": ["a"], "lat": [42], "lon": [-9]})
    assert len(ardask.measure_sites(found["reid"], data, at).series) == len(LEADS)
