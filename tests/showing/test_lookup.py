"""Rows of a sorted table, found without reading it all."""

import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from ardask.showing.lookup import rows_between


@given(st.lists(st.integers(0, 120), max_size=40), st.integers(0, 120), st.integers(0, 30))
def test_rows_are_found_as_a_filter_finds_them(tmp_path_factory, keys, first, more):
    table = pd.DataFrame({"track": sorted(keys), "value": range(len(keys))}, dtype=int)
    table.to_csv(path := tmp_path_factory.getbasetemp() / "rows.csv", index=False)
    expected = table[table["track"].between(first, first + more)]
    assert rows_between(path, "track", first, first + more).to_numpy().tolist() == expected.to_numpy().tolist()
