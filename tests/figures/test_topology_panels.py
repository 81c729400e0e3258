"""The picture of one step's topology."""

import pytest
from archives import save, weather
from matplotlib.image import imread

import ardask
from ardask import ArdaskError


def test_plot_draws_the_asked_step_and_spares_other_files(in_process, tmp_path):
    data = weather()
    data[0] = data[0].where(data.lat != -40)
    path = save(data, tmp_path / "a.nc")
    assert (
        "chile, 1980-01-01T03"
        in in_process("plot", path, "--region", "Chile", "--topology", "-o", tmp_path / "a.png").stdout
    )
    assert imread(tmp_path / "a.png").std() > 0.1
    holed = ardask.plot_step(path, region="chile", time="1980-01-01T00")
    assert "missing cells" in holed.axes[1].texts[0].get_text()
    with pytest.raises(ArdaskError, match="no step lies at 1999"):
        ardask.plot_step(path, time="1999")
    with pytest.raises(ArdaskError, match="exists and is not a picture"):
        ardask.plot_step(path, path.rename(tmp_path / "data.png"))
