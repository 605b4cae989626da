from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidings.bias.source_table import read_sources
from tidings.eos.sources import load_family
from tidings.errors import TidingsError
from tidings.evidence.posterior import read_event
from tidings.formats.tables import read_table, write_csv
from tidings.settings import Facts, read_run

CLEAN = "mass_1,mass_2\n1.5,1.25\n1.75,1.125e0\n2,1\n"
VALUES = [[1.5, 1.75, 2], [1.25, 1.125, 1]]
SAVED_AGAIN = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces and a comment header": "# " + CLEAN.replace(",", "   "),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title and empty rows": "My run, 3 rows\n,\n\n" + CLEAN.replace("\n2", "\n,\n2") + "\n,\n",
    "letter case and units": CLEAN.replace("mass_1,mass_2", "Mass 1 (Msun),MASS_2 [Msun]"),
    "row of units": CLEAN.replace("mass_2\n", "mass_2\n[Msun],[Msun]\n"),
    "padded with NaN": CLEAN + "nan,nan\nNaN,NaN\n",
    "quotes": '"mass_1","mass_2"\n"1,5","1,25"\n"1,75","1,125"\n"2","1"\n',
    "empty columns": ",mass_1,mass_2,\n,1.5,1.25,\n,1.75,1.125,\n,2,1,\n",
    "fortran": "mass_1 mass_2\n1.5D0 1.25D0\n0.175D+01 1.125d0\n2.D0 1D0\n",
}


@pytest.mark.parametrize("text", SAVED_AGAIN.values(), ids=SAVED_AGAIN)
def test_a_table_saved_again_reads_the_same(text, tmp_path):
    (tmp_path / "table.csv").write_bytes(text.encode())
    table = read_table(tmp_path / "table.csv")
    assert [table.numbers(table.find([name])).tolist() for name in ("mass_1", "mass_2")] == VALUES


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace("1.75", "n/a!").encode(), "row 2"),
        (CLEAN.replace("1.5,", ",").encode(), "row 1"),
        (b"mass_1;mass_2\n1,500;1,250\n2,000;1,125\n", "decimal mark"),
        (b"mass_1 mass_2 snr\n1 2 3\n4 5\n6 7 8\n", "row 2"),
        (CLEAN.encode() + b"1,2,3\n", "differ in length"),
        (CLEAN.replace("1.75", "#DIV/0!").encode(), "row 2"),
        (b"name,mass_1,mass_2\na,2,1\nTotal,2,1\n", "last row is a total"),
        (b"", "no rows"),
        (b"PK\x03\x04\x14\x00", "a spreadsheet"),
        (b"\x89HDF\r\n\x1a\n\x00", "an HDF5 file"),
        (b"\x01\x00\x02", "binary data"),
    ],
)
def test_what_is_doubtful_is_named(content, words, tmp_path):
    (tmp_path / "table.csv").write_bytes(content)
    with pytest.raises(TidingsError, match=words):
        read_table(tmp_path / "table.csv").numbers(0)


@pytest.mark.parametrize(
    "rows",
    [
        ["A,field,NA,1.5,1.25,", "B,cluster,None,1.75,1.125,0.2", "C,field,x,2,1,0.3"],
        ["A,a,a,1.5,1.25,1", "#2,b,b,1.75,1.125,1", "%3,GW #3,c,2,1,1"],
        ["#1,a,a,1.5,1.25,1", "#2,b,b,1.75,1.125,1", "#3,c,c,2,1,1"],
        ["A,a,a,1.5,1.25,run #1", "B,b,b,1.75,1.125,run #2", "C,c,c,2,1,none"],
        ["007,1e3,1.10,1.5,1.25,1", "8,2,3,1.75,1.125,1", "9,2,3,2,1,1"],
    ],
)
def test_every_row_is_kept_with_its_text(rows, tmp_path):
    (tmp_path / "table.csv").write_text("\n".join(["# from 2 runs, in 2024", "id,host,by,mass_1,mass_2,period", *rows]))
    table = read_table(tmp_path / "table.csv")
    assert [table.numbers(table.find([name])).tolist() for name in ("mass_1", "mass_2")] == VALUES
    assert [",".join(row) for row in zip(*map(table.text, range(6)), strict=True)] == rows


def test_a_row_that_is_commented_out_is_mentioned(tmp_path, caplog):
    (tmp_path / "table.csv").write_text(CLEAN.replace("\n2,1", "\n# 3,3\n2,1 # the last"))
    assert read_table(tmp_path / "table.csv").numbers(1).tolist() == VALUES[1]
    assert "1 row(s) are commented out" in caplog.text


def test_names_stay_text_in_a_spreadsheet(tmp_path):
    write_csv(pd.DataFrame({"eos": ["=1+1", "SLY"], "value": [-1.0, 2.0]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "eos,value\n'=1+1,-1\nSLY,2\n"


NAMES = st.sampled_from(
    ["mass_1", "mass_2", "lambda_1", "lambda_2", "snr", "e0", "M", "R", "Lambda", "p", "eps", "", "#", "q: ["]
)
CELLS = st.one_of(
    st.floats(0, 3000).map(repr), st.sampled_from(["0", "1.4", "12", "-1", "1e400", "nan", "", '"', "1,5", "x"])
)


@settings(max_examples=250, derandomize=True, deadline=None, database=None)
@given(
    st.lists(NAMES, max_size=6),
    st.lists(st.lists(CELLS, min_size=2, max_size=6), max_size=8),
    st.sampled_from(",; \t"),
    st.integers(1, 30),
)
def test_any_text_ends_in_a_result_or_a_clear_error(tmp_path_factory, header, rows, separator, repeats):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    width = max(2, len(header))
    path.write_text("\n".join(separator.join(row) for row in [header, *[(row * 3)[:width] for row in rows] * repeats]))
    with suppress(TidingsError):
        assert load_family(str(path)).max_mass > 0
    with suppress(TidingsError):
        assert np.isfinite(read_event(path, Facts(tidal_prior="flat-components", redshift=0)).lambda_tilde).all()
    with suppress(TidingsError):
        assert len(read_sources(path, None, {})[0]) > 0
    with pytest.raises(TidingsError):
        read_run(path)
