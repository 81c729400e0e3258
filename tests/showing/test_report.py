"""report.html, in a real browser."""

import shlex
import shutil

import numpy as np
import pytest
from archives import LAT, LON, maps, save, transport
from PIL import Image
from playwright.sync_api import sync_playwright

import ardask
from ardask.catalogue.folder import read_table


@pytest.fixture(scope="module")
def read():
    """The text of a page that shows no console error or broken image, asks for nothing, and fits a phone."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        pytest.skip("needs Chromium on the PATH")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as browser:

        def open_page(folder):
            page, faults, address = (
                browser.new_page(viewport={"width": 420, "height": 800}),
                [],
                (folder / "report.html").as_uri(),
            )
            page.on("console", lambda message: faults.append(message.text))
            page.on("pageerror", lambda error: faults.append(str(error)))
            page.on("request", lambda request: request.url == address or faults.append(request.url))
            page.goto(address)
            assert faults == []
            assert page.evaluate("[...document.images].every(one => one.naturalWidth > 300 && one.alt)")
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            return page

        yield open_page


@pytest.mark.parametrize(("name", "kind"), [("globe", "track"), ("catalogue", "event")])
def test_the_strongest_come_first_and_their_command_runs(read, demo, in_process, name, kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = read(demo / name)
    table = read_table(demo / name / ("events.csv" if kind == "event" else "landfalls.csv"), "standard")
    best = table.nlargest(1, "peak_iwv" if kind == "event" else "peak_ivt").iloc[0]
    card = page.locator("article").first
    assert card.locator("h3").inner_text() == f"{kind.title()} {best[kind]}: peak {best.peak_time:%Y-%m-%d %H:%M} UTC"
    assert page.locator("img").count() >= 9
    in_process(*shlex.split(card.locator("code").inner_text())[1:])
    assert Image.open(tmp_path / f"{kind}-{best[kind]}.gif").n_frames >= best.duration_hours / 3


def test_one_step_with_no_river_in_a_folder_with_a_hostile_name(read, tmp_path):
    path = save(transport(1) / 10, tmp_path / "<img src=x> $(a) 'b'/a.nc")
    text = read(ardask.detect_rivers(path, output=tmp_path / "out", scheme="reid").folder).inner_text("body")
    assert all(one in text for one in ("No AR in 1 step,", "no landfall", str(path)))


def test_a_river_at_sea_has_no_landfall_and_its_command_is_quoted(read, tmp_path):
    tags = maps(np.zeros((3, len(LAT), len(LON)), "i1"), LAT, LON, "ar_binary_tag")
    tags.loc[:, 36:44, -160:-140] = 1
    page = read(ardask.track_rivers(tags, folder := tmp_path / "it's; $(here)").folder)
    assert "no landfall" in page.inner_text("article")
    assert shlex.split(page.inner_text("code"))[2:5] == [str(folder), "--catalogue", str(folder)]


def test_what_is_missing_and_the_years(read, tmp_path):
    ivt = transport(500, freq="D").drop_isel(time=range(100, 130))
    ivt[7], ivt[9, :20] = np.nan, np.nan
    page = read(ardask.detect_rivers(ivt, output=tmp_path, scheme="reid").folder)
    text = page.inner_text("body")
    expected = (
        "lacks 30 steps, in 1 gap",
        "1 step (2001-01-08T00:00:00)",
        "2001-04-10T00:00:00",
        "missing at some steps",
    )
    assert [one for one in expected if one not in text] == []
    charts = page.evaluate("[...document.images].map(one => one.alt).join()")
    assert all(one in charts for one in ("by season", "in each year", "by latitude and month", "each month's steps"))


def test_a_scoring(read, demo, tmp_path):
    ardask.score_catalogue(demo / "globe", demo / "globe", tmp_path)
    assert read(tmp_path).locator("img").count() == 3
