import re

import numpy as np
import pandas as pd

from ardask.core.ranking import rank_methods
from ardask.figures.page import Section, write_report
from ardask.figures.ranking import ranking_section

MARKUP = "<script>alert(1)</script> $\\nonsense$"


def test_users_text_stays_text(tmp_path):
    table = pd.DataFrame({MARKUP: [MARKUP]}, index=[MARKUP])
    table.attrs["caption"] = MARKUP
    ranking = rank_methods(pd.DataFrame({MARKUP: [1, 2], "other": [2, 3]}), higher_is_better=True)
    sections = [Section(MARKUP, MARKUP, [table]), ranking_section(ranking, score=MARKUP, data_sets=MARKUP)]
    write_report(tmp_path / "report.html", MARKUP, sections)
    page = (tmp_path / "report.html").read_text()
    assert "<script" not in page
    assert "<td>&lt;script&gt;alert(1)" in page
    assert "<figcaption>&lt;script&gt;" in page


def test_page_is_self_contained(tmp_path):
    scores = pd.DataFrame(np.arange(30.0).reshape(10, 3), columns=pd.Index(["a", "b", "c"]))
    section = ranking_section(rank_methods(scores, higher_is_better=False), score="RMSE", data_sets="sensors")
    table = pd.DataFrame({"rmse": [1.23456, np.nan]}, index=pd.Index([7, 8], name="sensor"))
    write_report(tmp_path / "new" / "report.html", "Title", [section, Section("Table", "one\n\ntwo", [table])])
    page = (tmp_path / "new" / "report.html").read_text()
    assert all(target.startswith(("#", "data:")) for target in re.findall(r'(?:src|href)="([^"]*)', page))
    for expected in ("image/png", "Friedman&#39;s statistic is 20.00", "<p>two</p>", "<td>7</td>", "<td>1.235</td>"):
        assert expected in page
