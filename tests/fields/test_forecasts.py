"""GRIB, forecasts and members: each map is placed where and when it says it is, and two runs are never mixed."""

from concurrent.futures import ThreadPoolExecutor

import eccodes
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import save
from hypothesis import given, settings
from hypothesis import strategies as st
from scenes import (
    LEVELS,
    TIMES,
    as_member,
    assert_reads_as,
    components,
    message,
    messages,
    on_levels,
    read,
    scene,
    vapour,
    write,
)

import ardask
from ardask import ArdaskError

SCENE = scene()
FLUXES, LEAD = components(SCENE), pd.Timedelta(hours=120)


def turned(data, columns):
    rolled = data.roll(lon=-columns)
    return rolled.assign_coords(lon=data.lon + 3 * columns)


def test_each_message_has_its_own_origin_and_order(tmp_path):
    forms = [FLUXES, turned(FLUXES, 60), FLUXES.isel(lon=slice(None, None, -1)), FLUXES.isel(lat=slice(None, None, -1))]
    assert_reads_as(
        write(tmp_path / "a.grib2", *(messages(one.isel(time=[step])) for step, one in enumerate(forms))), SCENE
    )


def test_a_box_that_moves_is_refused(tmp_path):
    boxes = (FLUXES.isel(time=[step], lon=slice(5 * step, 40 + 5 * step)) for step in range(2))
    with pytest.raises(ArdaskError, match="its grid changes"):
        read(write(tmp_path / "a.grib2", *map(messages, boxes)))


def joined(first, second):
    """Two fields in one message, as NCEP writes u and v."""
    start = 16
    while second[start + 4] < 4:
        start += int.from_bytes(second[start : start + 4])
    body = first[16:-4] + second[start:]
    return first[:8] + (16 + len(body)).to_bytes(8) + body


def test_two_fields_in_one_message_from_many_threads(tmp_path):
    data = on_levels(SCENE)
    winds = [*map(joined, messages(data[["u"]]), messages(data[["v"]]), strict=True)]
    paths = [write(tmp_path / f"{copy}.grib2", messages(data[["q"]]), winds) for copy in range(6)]
    eccodes.codes_grib_multi_support_on()  # as the user's own cfgrib leaves it
    try:
        with ThreadPoolExecutor(6) as threads:
            list(threads.map(lambda path: assert_reads_as(path, SCENE), paths))
    finally:
        eccodes.codes_grib_multi_support_off()


def test_analyses_and_forecasts_of_several_runs_in_one_file(tmp_path):
    steps = [
        messages(FLUXES.isel(time=[step]), issued=TIMES[step // 2 * 2], edition=1, marsType=["an", "fc"][step % 2])
        for step in range(4)
    ]
    assert_reads_as(write(tmp_path / "a.grib", *steps), SCENE)
    later = messages(components(SCENE[[1]] * 1.1), issued=TIMES[1], edition=1)
    with pytest.raises(ArdaskError, match=r"forecasts issued from .* never mixed"):
        read(write(tmp_path / "b.grib", *steps, later))


def test_levels_shared_out_between_files_beside_two_kinds_of_water(tmp_path):
    data, options = on_levels(SCENE), {"issued": TIMES[0], "centre": 7, **as_member(1)}
    water = {"parameterCategory": 1, "parameterNumber": 3, **options}
    column = [message(one.rename(None) / 15, **water, typeOfFirstFixedSurface=200) for one in SCENE]
    layer = [
        message(one.rename(None) / 99, **water, typeOfLevel="pressureFromGroundLayer", topLevel=3000) for one in SCENE
    ]
    write(tmp_path / "gep01.a", messages(data[["u", "v"]].sel(level=LEVELS[::2]), **options), layer, column)
    write(
        tmp_path / "gep01.b",
        messages(data[["u", "v"]].sel(level=LEVELS[1::2]), **options),
        messages(data[["q"]], **options),
    )
    assert_reads_as(tmp_path, SCENE)
    np.testing.assert_allclose(vapour(tmp_path), SCENE / 15, rtol=1e-4)


def test_ecmwfs_own_magnitude(tmp_path):
    assert_reads_as(
        write(tmp_path / "a.grib", [message(one.rename(None), edition=1, paramId=162045) for one in SCENE]), SCENE
    )


@pytest.mark.parametrize(
    ("each", "cause"),
    [
        ([{"productDefinitionTemplateNumber": 2, "derivedForecast": 2}], "spread"),
        (
            [{"productDefinitionTemplateNumber": 8, "typeOfStatisticalProcessing": 0, "stepRange": "0-672"}],
            "monthly means",
        ),
    ],
)
def test_what_is_no_single_weather_is_refused_by_name(each, cause, tmp_path):
    path = write(tmp_path / "a.grib2", *(messages(on_levels(SCENE[:1]), **keys) for keys in each))
    with pytest.raises(ArdaskError, match=cause):
        ardask.tag_rivers(path)


@pytest.mark.parametrize("kind", ["grib", "netcdf"])
def test_members_are_never_spliced_in_one_run_or_two(kind, tmp_path):
    for step, number in enumerate((1, 2)):
        data, path = FLUXES.isel(time=[step]), tmp_path / f"in/{step}"
        write(path, messages(data, **as_member(number))) if kind == "grib" else save(
            data.assign_coords(number=number), path
        )
    with pytest.raises(ArdaskError, match="the ensemble members 1, 2, which are never mixed"):
        read(tmp_path / "in")
    for step in range(2):
        catalogue = ardask.detect_rivers(tmp_path / f"in/{step}", output=tmp_path / "out")
    assert catalogue.steps.member.tolist() == [1, 2]
    assert (catalogue.objects.track.value_counts() == 1).all()


def test_only_damage_is_called_damage(tmp_path):
    content = b"".join(messages(FLUXES))
    with pytest.raises(ArdaskError, match="truncated or damaged"):
        read(write(tmp_path / "a.grib2", [content[:-900]]))


ISSUED = SCENE.assign_coords(time=TIMES - LEAD)
BY_LEAD = SCENE.rename(time="step").assign_coords(step=TIMES - TIMES[0])
FORECASTS = {
    "a scalar lead": ISSUED.assign_coords(prediction_timedelta=LEAD),
    "one lead": ISSUED.expand_dims(lead_time=[LEAD], axis=1),
    "leads of one run": BY_LEAD.expand_dims(time=TIMES[:1]),
    "valid times by issue and lead": BY_LEAD.expand_dims(time=TIMES[:1]).assign_coords(
        valid_time=(("time", "step"), [TIMES])
    ),
    "runs of two leads": xr.concat(
        [BY_LEAD[:2], BY_LEAD[2:].assign_coords(step=BY_LEAD.step[:2])], pd.Index(TIMES[::2], name="time")
    ),
    "graphcast": SCENE.assign_coords(time=TIMES - TIMES[0])
    .expand_dims("batch")
    .assign_coords(datetime=(("batch", "time"), [TIMES])),
}


@pytest.mark.parametrize("form", FORECASTS)
def test_a_forecast_is_dated_when_it_is_valid(form, tmp_path):
    data = FORECASTS[form].to_dataset()
    data.to_zarr(store := tmp_path / "a.zarr")
    for inputs in (data, save(data, tmp_path / "a.nc"), store):
        assert_reads_as(inputs, SCENE)


def test_ncls_hours_follow_the_issue_in_the_name(tmp_path):
    data = SCENE.rename(time="forecast_time0").assign_coords(
        forecast_time0=("forecast_time0", [120, 126, 132, 138], {"units": "hours"})
    )
    assert_reads_as(save(data, tmp_path / "gfs.2021012700.nc"), SCENE)


@settings(max_examples=40)
@given(data=st.data())
def test_one_weather_in_any_form_gives_one_catalogue_or_names_the_cause(data, tmp_path_factory):
    def choose(*options):
        return data.draw(st.sampled_from(options))

    folder, kind = tmp_path_factory.mktemp("form"), choose("nc", "grib", "zarr")
    form = choose(components, on_levels, *([] if kind == "grib" else [xr.DataArray.to_dataset]))(SCENE)
    form = turned(form, choose(0, 17, 60)).isel(
        lat=slice(None, None, choose(1, -1)), lon=slice(None, None, choose(1, -1))
    )
    pieces, lead = [form], choose(0, 1) * LEAD
    if choose(False, True):
        pieces = [one[[name]] for one in pieces for name in one]
    for dim in ("time", "level"):
        if dim in form.dims and choose(False, True):
            pieces = [one.isel({dim: part}) for one in pieces for part in (slice(0, None, 2), slice(1, None, 2))]
    # A piece is lost only where that leaves part of a step, and not merely a record with fewer levels.
    is_of_all_steps = pieces[0].sizes["time"] == form.sizes["time"]
    has_all_levels = pieces[0].sizes.get("level") == form.sizes.get("level")
    is_lacking = len(pieces[0]) < len(form) and (has_all_levels or not is_of_all_steps) and choose(False, False, True)
    for number, piece in enumerate(pieces[is_lacking:]):
        path = folder / f"{number}.{kind}"
        if kind == "grib":
            write(path, messages(piece, issued=TIMES[0] - lead))
            continue
        if lead:
            piece = piece.assign_coords(time=piece.time - lead, step=lead)
        save(piece, path) if kind == "nc" else piece.to_zarr(path)
    if is_lacking:
        with pytest.raises(ArdaskError, match="no input has the"):
            assert_same_catalogue(folder)
    else:
        assert_same_catalogue(folder)


def assert_same_catalogue(folder):
    tags = ardask.tag_rivers(folder, "reid").ar_binary_tag.compute(scheduler="sync")
    tags = tags.assign_coords(lon=(tags.lon + 180) % 360 - 180).sortby(["lat", "lon"])
    assert_reads_as(folder, SCENE)
    assert tags.any(("lat", "lon")).all()
    xr.testing.assert_equal(tags, ardask.tag_rivers(SCENE, "reid").ar_binary_tag.compute(scheduler="sync"))
