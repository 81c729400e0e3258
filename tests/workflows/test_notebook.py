"""The Python functions, on arrays and DataFrames."""

import numpy as np
import pandas as pd
import xarray as xr

import ardask
from ardask.commands.tour import SAMPLE
from ardask.core.grid import Grid
from ardask.core.timeline import Timeline


def test_a_notebook_goes_from_arrays_to_a_catalogue(tmp_path):
    iwv = xr.open_dataset(SAMPLE / "unseen/SIMULATED.iwv.nc4")["IWV"]
    tags = xr.open_dataset(SAMPLE / "unseen/SIMULATED.tags.nc4", chunks={})["ar_binary_tag"]
    assert not ardask.check_archive(iwv).faults
    assert "AR tags" in ardask.check_archive(tags).facts["variable"]
    features = ardask.extract_features(iwv)
    model = ardask.train_model(features, tags, rule="landfall", effort=0.05, gap="6h")
    catalogue = ardask.detect_rivers(iwv, model, tmp_path)
    np.testing.assert_array_equal(catalogue.steps.time, iwv.time)
    assert catalogue.events.start.dtype.kind == "M"
    # A catalogue judges a step on the input's grid, which is finer than the model's, from cells kept in 8 bits.
    cells = model.predict(features.compute(), Timeline.from_dates(iwv.time), np.arange(len(iwv)))[1]
    grid = Grid(iwv.lat.values, iwv.lon.values)
    expected = model.by_mask(model.working_grid.convert(cells, grid), grid)
    assert expected.std() > 0.1
    np.testing.assert_allclose(catalogue.steps.probability, expected, atol=0.005)
    lazy = ardask.tag_rivers(iwv, model=model)
    masks = xr.load_dataset(catalogue.masks[0])
    xr.testing.assert_equal(lazy.ar_binary_tag.compute(), masks.ar_binary_tag.where(masks.ar_binary_mask == 1))
    labels = ardask.make_labels(tags, rule="landfall")
    for table in (labels.to_dataframe(), labels.to_dataframe().reset_index()):
        assert ardask.train_model(features, table, method="climatology", gap="6h").training.steps == len(labels)
    assert ardask.plot_step(iwv, time=catalogue.steps.time[3]).get_suptitle().endswith("T09:00:00")


def test_tables_may_be_dataframes():
    times = pd.date_range("2020", periods=4, freq="h", tz="Etc/GMT+3")
    table = pd.DataFrame({"a": [1.5, np.nan, 2.5, 3], "b": [4, 4, 0, 4], "c": np.nan}, times)
    sites = pd.DataFrame({"lat": [0, 50, 0], "lon": [0, 50, 0]}, list("abc"))
    result = ardask.fill_table(table, method="linear", missing=0, sites=sites)
    np.testing.assert_allclose(result.values, np.transpose([[1.5, 2, 2.5, 3], [4] * 4, [1.5, 2, 2.5, 3]]))
    assert (result.filled, result.values.index[0]) == (6, pd.Timestamp("2020-01-01T03"))
