"""Every `ardask` line and every Python example in the README and the docs runs, and gives the answers that they show.

Most are given small stand-in data, on which they must at least find something.

They run in this process, in threads and with the briefest training: the other tests cover clusters and skill.
"""

import re
import runpy
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import models
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from archives import save, seasons
from scenes import as_member, messages, write

import ardask
from ardask.commands import cli, options
from ardask.commands.tour import SAMPLE
from ardask.train import auto
from ardask.workflows.labels import write_labels

ROOT = Path(__file__).parents[1]
ARCO = "gs://gcp-public-data-arco-era5/ar/full_37-1h-0p25deg-chunk-1.zarr-v3"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
ANSWERS = ("objects", "tracks", "events", "landfalls", "series", "spells", "scores", "change", "reliability")
EXAMPLE = re.compile(r"^```(python|sh\n([^`\n]*\n)*?ardask )", re.M)


@pytest.fixture(scope="module")
def stand_ins(demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("docs")
    part = {"time": slice(400, 640)}
    iwv = xr.load_dataset(SAMPLE / "training/SIMULATED.iwv.nc4").IWV.isel(part).drop_encoding()
    tags = xr.load_dataset(SAMPLE / "training/SIMULATED.tags.nc4").isel(part).drop_encoding()
    # So short a record has too few ARs that reach the source to learn the rule "both" from.
    tags.ar_binary_tag[::2, 2, 30] = tags.ar_binary_tag[::24, 20, 55] = 1
    moved = {"time": pd.date_range("1996-12-15", periods=240, freq="3h")}
    for name in ("merra2", "simulated/ne-pacific/iwv"):
        save(iwv.assign_coords(moved).rename("TQV"), folder / name / "1996.nc4")
    for name in ("tags", "simulated/ne-pacific/tags"):
        save(tags.assign_coords(moved), folder / name / "1996.nc4")
    globe = (
        xr.load_dataset(SAMPLE / "globe/SIMULATED.ivt.nc4").drop_encoding().coarsen(lat=2, lon=2).mean(keep_attrs=True)
    )
    # The three days go round the globe ten times over, so that every coast has steps with and without an AR.
    fluxes = xr.concat([globe.roll(lon=16 * turn) for turn in range(10)], "time").assign_coords(moved)
    ivt = np.hypot(fluxes.uIVT, fluxes.vIVT)
    reanalysis = fluxes.assign(TQV=(10 + ivt / 30).assign_attrs(units="mm"))
    save(reanalysis, folder / "reanalysis/1996.nc4")
    decades = seasons(freq="D")
    decades.vIVT[::100, 1:6, 5] = -900  # a plume to Antarctica
    save(decades, folder / "decades/1999.nc")
    save((ivt / 500).drop_attrs().rename("tp"), folder / "rain.nc")
    save(reanalysis.TQV[:24].rename("prw"), folder / "cmip/prw.nc")
    year = fluxes.isel(time=np.arange(366) % 240, lat=slice(None, None, 2), lon=slice(None, None, 2))
    for name, factor in (("historical", 1), ("ssp585", 1.2)):
        save(factor * year.assign_coords(time=pd.date_range("1996", periods=366)), folder / name / "1996.nc")
    for member in range(3):
        run = fluxes.isel(time=slice(0, 24, 2)).roll(lon=2 * member).rename(uIVT="viwve", vIVT="viwvn").drop_attrs()
        run = run.assign_coords(lon=run.lon % 360)
        run = run.sortby("lon").reindex(lat=np.arange(-90, 91, 3.0), lon=np.arange(0, 360, 3.0), method="nearest")
        write(folder / f"ens/gep{member:02}.grib2", messages(run, issued=moved["time"][0], **as_member(member)))
    mesh = models.mesh(4000)
    save(mesh, folder / "e3sm/run.eam.h1.nc")
    save(mesh.drop_vars(["lat", "lon"]), folder / "icon/run.nc")
    save(mesh[["lat", "lon"]], folder / "icon_grid_0013_R02B04_G.nc")
    (folder / "gauges.csv").write_text("name,lat,lon\nValdivia,-39.8,-73.2\nConcepción,-36.8,-73.0\n")
    era5 = reanalysis.assign_coords(lon=reanalysis.lon % 360).sortby("lon").sortby("lat", ascending=False)
    era5 = era5.rename(lat="latitude", lon="longitude")
    save(era5.rename(uIVT="viwve", vIVT="viwvn", TQV="tcwv", time="valid_time"), folder / "from-cds.nc")
    names = {
        one: f"vertical_integral_of_{way}_water_vapour_flux"
        for one, way in (("uIVT", "eastward"), ("vIVT", "northward"))
    }
    era5.rename(names).drop_vars("TQV").chunk(time=8).to_zarr(folder / "arco.zarr", zarr_format=2)
    save(iwv[:6].where(np.sin(iwv.lon / 4 + iwv.time.dt.hour)[:, :6] < 0.7), folder / "satellite/passes.nc")
    rng, hours = np.random.default_rng(0), pd.date_range("2018", periods=200, freq="h", name="time")
    readings = (20 + 5 * np.sin(np.arange(200) / 4)[:, None] + rng.normal(size=(200, 5))) * (rng.random((200, 5)) > 0.1)
    pd.DataFrame(readings.round(1), hours, list("abcde")).to_csv(folder / "readings.csv")
    pd.DataFrame({"sensor": list("abcde"), "lat": range(5), "lon": range(5)}).to_csv(folder / "sites.csv", index=False)
    ardask.write_features(folder / "merra2", folder / "features.zarr")
    write_labels(folder / "tags", folder / "labels.csv", rule="landfall")
    shutil.copy(demo / "model.ardask", folder / "model")
    shutil.copytree(demo, folder / "ardask-demo")
    return folder


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = page.read_text()
    targets = re.findall(r"\]\((?!http)([^)#]+)", text)
    named = re.findall(r"\b(?:scripts|deploy)/[\w-]+\.\w+", text)
    missing = [one for one in targets if not (page.parent / one).exists()]
    assert missing + [one for one in named if not (ROOT / one).exists()] == []


@pytest.mark.xdist_group("docs")
@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda one: one.name)
def test_the_examples_run(page, stand_ins, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(stand_ins, tmp_path / "work"))
    monkeypatch.setattr(options, "cluster", lambda *_: ardask.Cluster.ambient())
    monkeypatch.setattr(auto, "_MOST_UPDATES", 10)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    # The two services are not reached from the tests.
    client = SimpleNamespace(retrieve=lambda dataset, request, target: shutil.copy("from-cds.nc", target))
    monkeypatch.setitem(sys.modules, "cdsapi", SimpleNamespace(Client=lambda: client))
    text = page.read_text().replace(ARCO, "arco.zarr").replace(', storage_options={"token": "anon"}', "")
    names, printed, before = {"__name__": "__main__"}, "", set(Path().iterdir())
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S):
        if language == "toml":
            Path(re.match(r"# (\S+\.toml)", code)[1]).write_text(code)
        elif language == "text" and printed:
            assert_shows(printed, code)
        elif language == "python":
            exec(code, names)
        # The stand-ins have the demo's folder already.
        for line in re.findall(r"^ardask (?!demo)(.*)", code, re.M) if language == "sh" else []:
            with pytest.raises(SystemExit) as stop:
                cli.main(argv=shlex.split(line, comments=True))
            assert stop.value.code == 0, line
        printed = capsys.readouterr().out
        assert not re.search(r"Empty DataFrame|Series\(\[\]|\bnan\b|FAULT|\b0 (objects|tracks|events)", printed), code
    for table in (one for new in set(Path().iterdir()) - before for one in new.rglob("*.csv") if one.stem in ANSWERS):
        assert len(pd.read_csv(table)), f"{table} is empty"


def assert_shows(printed, expected):
    """Each line is there, in order, whatever its spacing. An ellipsis stands for anything."""
    lines = (r"\s+".join(re.escape(word).replace("…", ".*") for word in line.split()) for line in expected.splitlines())
    assert re.search(r"(?s:.*)".join(rf"^\s*{line}\s*$" for line in lines), printed, re.M), printed


def test_the_api_page_has_every_public_name():
    assert set(re.findall(r"^::: ardask\.(\w+)$", (ROOT / "docs/api.md").read_text(), re.M)) == set(ardask.__all__)


@pytest.mark.xdist_group("docs")
def test_the_thesis_script(stand_ins, tmp_path):
    command = [sys.executable, ROOT / "scripts/reproduce_thesis.py", "merra2", "tags", "-o", tmp_path]
    subprocess.run([*command, "--methods", "knn", "logistic"], cwd=stand_ins, check=True)
    for name in ("3-hourly", "daily"):
        assert set(pd.read_csv(tmp_path / name / "scores.csv").protocol) == {"blocked", "published"}


@pytest.mark.parametrize("script", sorted((ROOT / "scripts").glob("*.py")), ids=lambda script: script.name)
def test_the_scripts_behind_the_figures_still_import(script, monkeypatch):
    monkeypatch.syspath_prepend(script.parent)
    assert runpy.run_path(script)["__doc__"]
