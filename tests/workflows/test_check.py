"""What ``ardask check`` calls a fault."""

import numpy as np
import xarray as xr
from archives import LAT, LON, maps, save, save_artmip, transport, weather

import ardask

CLEAN = weather(start="2019-03-13T06")


def test_check_lists_every_fault(in_process, tmp_path):
    data = weather(12)
    data.loc[data.time[9], 40, -150] = np.nan
    paths = save_artmip(data, tmp_path)
    assert "no faults" in in_process("check", tmp_path, "--end", "1980-01-01").stdout
    save(data[:2], tmp_path / "again.nc")
    paths[3].unlink()
    paths[5].write_text("<html>Please log in</html>")
    paths[7].write_bytes(paths[7].read_bytes()[:9000])
    report = in_process("check", tmp_path, ok=False).stdout
    for expected in (
        "IWV (water vapour)",
        "cadence   3 h",
        "1980-01-01T00:00:00 to 1980-01-02T09:00:00",
        "1 duplicate step(s)",
        "gap: 1 missing step(s) between 1980-01-01T06:00:00 and 1980-01-01T12:00:00",
        f"{paths[5]}: is an HTML page",
        f"{paths[7]}: is truncated",
        f"{paths[9]}: 1 missing cell(s) at 1980-01-02T03:00:00",
    ):
        assert expected in report
    assert (report.count("FAULT"), report.count("in its vapour transport")) == (5, 1)


def test_check_reads_the_transport_beside_the_water_vapour(tmp_path):
    both = xr.Dataset({"TQV": CLEAN, "IVT": transport(start="2019-03-13T06")})
    assert not ardask.check_archive(save(both, tmp_path / "sound.nc")).faults
    assert not ardask.check_archive(save(both.sel(lat=slice(-60, 0)), tmp_path / "south.nc")).faults
    holed = both.assign(IVT=both.IVT.where(both.lat > -80))
    assert "in its vapour transport" in ardask.check_archive(save(holed, tmp_path / "holed.nc")).faults[0]
    both.IVT.attrs["units"] = "K"
    assert "not those of vapour transport" in ardask.check_archive(save(both, tmp_path / "kelvin.nc")).faults[0]


def test_half_written_transport_is_a_fault_and_ties_at_zero_are_not():
    assert "missing cell" in ardask.check_archive(transport().where(transport().lat < 30, 0)).faults[0]
    ties = maps(np.random.default_rng(0).integers(0, 2, (1, len(LAT), len(LON))) * transport(1).values, LAT, LON)
    assert not ardask.check_archive(ties).faults


def test_a_packed_file_in_a_folder_is_named(tmp_path):
    save(CLEAN, tmp_path / "a.nc")
    (tmp_path / "b.nc.gz").write_bytes(b"\x1f\x8b")
    assert "b.nc.gz: is not a netCDF or GRIB file; unpack it" in ardask.check_archive(tmp_path).faults[0]
