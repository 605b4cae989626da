import re

import numpy as np
import pandas as pd
import pytest

from tidings.files import BUNDLE, PACKAGE
from tidings.studies.published import PUBLISHED, Agreement


def test_every_published_entry_has_numbers_and_a_reason_and_is_compared():
    source = "".join(path.read_text() for path in (PACKAGE / "studies").glob("*.py"))
    assert set(re.findall(r'(?:agreement\.add|compare)\(\s*"([^"]+)"', source)) == set(PUBLISHED)
    for name, entry in PUBLISHED.items():
        assert len(entry.reason.split()) >= 5, name
        assert (entry.value is None) != (entry.table is None), name
        theirs = entry.value or pd.read_csv(BUNDLE / f"resources/{entry.table}.csv", comment="#", index_col=0)
        numbers = [cell[-1] for cell in entry.beside(theirs)]
        assert numbers, name
        assert all(isinstance(number, int | float) for number in numbers), name  # YAML reads 1e-5 as text


def test_a_row_is_judged_only_with_our_number_a_tolerance_and_no_caveat():
    agreement = Agreement("study")
    agreement.add("joint-factors", {"joint": pd.Series({"H4": 0.054, "mine": 1, "MPA1": 0.31, "SKI2": np.nan})})
    agreement.add("joint-factors", {"joint": {"H4": 0.049}}, caveat="other data")
    agreement.add("median-deviation", {"broad": 11})
    table = agreement.table()
    assert list(table) == ["study", "quantity", "published", "ours", "tolerance", "agrees", "note"]
    assert list(table["quantity"][:3]) == [f"Table 3, joint: {name}" for name in ("H4", "SKI2", "MPA1")]
    assert list(table["agrees"]) == [True, None, False, None, None]
    assert table["tolerance"][0] == pytest.approx(0.1 * 0.049 + 0.0005)
    assert table["note"][3] == "other data"
