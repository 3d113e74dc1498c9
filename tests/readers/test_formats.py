"""One table gives one result in every format, and each format's own traps are seen to."""

import csv
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import load_workbook

from bayint.readers import read_table

pytestmark = pytest.mark.filterwarnings("error")

SAS = Path(__file__).with_name("sas")  # from tools/sas_fixtures.py
WRITERS = {
    "csv": lambda frame, path, **more: frame.to_csv(path, index=False, **more),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "sav": pyreadstat.write_sav,
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
}
TYPED = ["parquet", "sav", "dta", "xpt"]


@pytest.fixture
def write(tmp_path):
    def to_file(kind, columns, **more):
        WRITERS[kind](pd.DataFrame(columns), str(tmp_path / f"table.{kind}"), **more)
        return tmp_path / f"table.{kind}"

    return to_file


def values(path, name="a", **options):
    return [None if pd.isna(value) else value for value in read_table(path, **options)[name]]


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("code", [99.9, "99.9", -999.99])
def test_a_missing_code_is_found_in_what_was_single_precision(write, kind, code):
    path = write(kind, {"a": np.float32([22.5, code, 99.875])})
    assert values(path, na_values=[code]) == [22.5, None, 99.875]
    assert values(path, na_values=[code], categorical="a") == ["22.5", None, "99.875"]


def test_a_large_missing_code_is_rounded_only_in_single_precision(tmp_path):
    path = tmp_path / "table.dta"
    pd.DataFrame({"a": np.float32([99999999, 0.1]), "b": [1e8, 0.1]}).to_stata(path)
    assert values(path, na_values=99999999, categorical="a") == [None, "0.1"]
    assert values(path, "b", na_values=99999999) == [1e8, 0.1]


def test_a_missing_code_is_found_in_a_short_sas_number(write):
    path = write("xpt", {"a": [22.5, 99.9, 99.8]}, file_format_version=5)
    content = bytearray(path.read_bytes())
    content[8 * 80 + 5] = 4  # the first variable's length in bytes
    rows = b"".join(content[at : at + 4] for at in range(-80, -56, 8))
    path.write_bytes(content[:-80] + rows.ljust(80))
    assert 0 < 99.9 - values(path)[1] < 1e-4
    assert values(path, na_values=99.9) == [22.5, None, pytest.approx(99.8)]


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("stored_as", [float, str])
def test_number_codes_are_in_the_order_of_their_values(write, kind, stored_as):
    path = write(kind, {"a": list(map(stored_as, [12, 3, -1, 24, 6, -2]))})
    levels = read_table(path, categorical="a").a.cat.categories
    assert list(map(float, levels)) == [-2, -1, 3, 6, 12, 24]


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_codes_that_share_a_label_stay_apart(write, kind):
    labels = {"a": {0: "none", 1: "-", 2: "-", 3: "worst"}}
    path = write(kind, {"a": [0, 2, 1, 3]}, variable_value_labels=labels)
    assert values(path) == ["none", "- (2)", "- (1)", "worst"]
    assert values(path, na_values="-") == ["none", None, None, "worst"]
    assert values(path, numeric="a") == [0, 2, 1, 3]
    assert values(write(kind, {"a": [2]}, variable_value_labels=labels)) == ["- (2)"]


def test_sas_labels_come_from_a_catalog_whatever_the_formats_width(tmp_path, write):
    table, catalog = shutil.copy(SAS / "trial.sas7bdat", tmp_path), SAS / "labels.sas7bcat"
    assert values(table, "arm", exclude="town") == ["p", "a", "p"]
    assert values(table, "arm", exclude="town", catalog=catalog) == ["placebo", "active", "placebo"]
    shutil.copy(catalog, tmp_path / "formats.sas7bcat")
    assert values(table, "sex", exclude="town") == ["female", "male", "male"]
    transport = write("xpt", {"a": [2, 1]}, variable_format={"a": "sexf8."})
    assert values(transport, catalog=catalog) == ["female", "male"]
    with pytest.raises(FileNotFoundError, match="absent"):
        read_table(table, catalog=tmp_path / "absent.sas7bcat")


@pytest.mark.parametrize("encoding", ["latin-1", "latin_1", "L1", "iso8859_15", "windows-1252"])
def test_sas_takes_pythons_names_for_encodings(encoding):
    with pytest.raises(ValueError, match="encoding="):
        read_table(SAS / "trial.sas7bdat")
    assert values(SAS / "trial.sas7bdat", "town", encoding=encoding)[0] == "Liège"


@pytest.mark.parametrize("version", [5, 8])
@pytest.mark.parametrize("library_header_repeats", [False, True])
def test_one_table_of_a_transport_file_is_chosen(write, version, library_header_repeats):
    one, two = (
        write("xpt", columns, table_name=name, file_format_version=version).read_bytes()
        for name, columns in {"ONE": {"a": [1, 2, 3], "b": 0}, "TWO": {"a": [4]}}.items()
    )
    path = write("xpt", {"a": [0]})
    path.write_bytes(one + two[0 if library_header_repeats else 240 :])
    with pytest.raises(ValueError, match=r"'ONE', 'TWO'.*sheet="):
        read_table(path)
    assert (values(path, sheet="ONE"), values(path, sheet="TWO")) == ([1, 2, 3], [4])


@pytest.mark.parametrize("kind", ["xlsx", *TYPED])
@pytest.mark.parametrize("lost", [1, 30, 160, 480, 1001])
def test_a_file_that_is_cut_off_is_refused(write, kind, lost):
    path = write(kind, dict(zip("abc", np.random.default_rng(0).random((3, 105)), strict=True)))
    whole = values(path)
    if kind == "xpt" and lost == 480:
        lost += 80  # a cut between both rows and records leaves a valid file
    path.write_bytes(path.read_bytes()[:-lost])
    if kind == "dta" and lost == 1:  # only a part of the closing tag is lost
        assert values(path) == whole
    else:
        with pytest.raises(ValueError, match=r"cut off|damaged"):
            read_table(path)


@pytest.mark.parametrize(
    ("kind", "date_format"), [("sav", "DATE11"), ("dta", "%td"), ("xpt", "DATE9.")]
)
def test_a_date_out_of_range_matters_only_if_it_is_read(write, kind, date_format):
    far = 1e12 if kind == "sav" else 9999999
    path = write(kind, {"on": [far], "a": [1], "b": [2]}, variable_format={"on": date_format})
    assert values(path, exclude="on") == values(path, columns="a") == [1]
    with pytest.raises(ValueError, match=r"Column 'on'.*date.*exclude="):
        read_table(path)


def test_a_date_out_of_range_in_parquet_and_excel(write):
    path = write("parquet", {"a": [1]})
    pq.write_table(pa.table({"on": pa.array([9999999], pa.date32()), "a": [1]}), path)
    assert values(path, exclude="on") == values(path, columns="a") == [1]
    with pytest.raises(ValueError, match=r"Column 'on'.*date.*exclude="):
        read_table(path)
    path = write("xlsx", {"on": [9999999, 1e15, -1e6], "a": 1})
    book = load_workbook(path)
    for cell in book.active["A"][1:]:
        cell.number_format = "yyyy-mm-dd"
    book.save(path)
    assert values(path, exclude="on") == [1, 1, 1]


def test_a_workbook_whose_zip_times_disagree(write):
    path = write("xlsx", {"a": [41, 52]})
    content = bytearray(path.read_bytes())
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            content[entry.header_offset + 10] ^= 1  # the time in the entry's own header
    path.write_bytes(content)
    assert values(path) == [41, 52]


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize("error", ["#DIV/0!", "#NAME?", "#WAARDE!", "#N/B", "Err:502", "######"])
def test_a_spreadsheets_error_is_never_a_level(write, kind, error):
    path = write(kind, {"a": ["#1 choice", error, "why?"], "b": 0})
    for options in ({}, {"categorical": "a"}):
        with pytest.raises(ValueError, match=r"'a' has a spreadsheet's error.*na_values="):
            read_table(path, **options)
    assert values(path, na_values=error) == ["#1 choice", None, "why?"]


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["21 000", "1\u202f035\u202f500", "900"], [21000, 1035500, 900]),
        (["21'000.5", "1\u2019234", "\u22125"], [21000.5, 1234, -5]),
        (["36.967,57", "967,5", "1.200,00"], [36967.57, 967.5, 1200]),
        (["36,967.57", "1,200", "0.5"], [36967.57, 1200, 0.5]),
    ],
)
def test_thousands_with_one_reading_are_numbers(write, kind, texts, numbers):
    path = write(kind, {"a": texts, "b": 0})
    if kind in TYPED:
        with pytest.raises(ValueError, match=r"stored as text.*numeric="):
            read_table(path)
    assert values(path, numeric="a" if kind in TYPED else ()) == numbers


@pytest.mark.parametrize("texts", [["1.234,5", "1,234.5"], ["1.234,5", "1.234"], ["1 000", "1 00"]])
def test_thousands_that_disagree_with_their_column_or_file_are_refused(write, texts):
    with pytest.raises(ValueError, match="Column 'a' has"):
        read_table(write("csv", {"a": texts, "b": 0}))


@given(
    cents=st.lists(st.integers(-(10**12), 10**12), max_size=5),
    marks=st.sampled_from([".,", ",.", " ,", " .", "\xa0,", "'."]),
)
def test_any_amount_with_separators(tmp_path_factory, cents, marks):
    amounts = [each / 100 for each in [*cents, 1234567]]
    texts = [f"{amount:,.2f}".translate(str.maketrans(",.", marks)) for amount in amounts]
    path = tmp_path_factory.mktemp("amounts") / "table.csv"
    pd.DataFrame({"a": texts, "b": 0}).to_csv(path, sep=";", index=False)
    assert values(path) == amounts


@pytest.mark.parametrize("kind", ["csv", "xlsx"])
def test_na_is_a_label_on_request(write, kind):
    path = write(kind, {"a": ["NA", "EU", ""], "b": ["NA", "1", "2"]})
    assert values(path) == values(path, categorical="a") == [None, "EU", None]
    assert values(path, not_missing={"a": "NA"}) == ["NA", "EU", None]
    assert values(path, "b", not_missing={"a": "NA"}) == [None, 1, 2]


def test_categorical_keeps_the_na_that_r_quotes_as_text(write):
    path = write("csv", {"a": ["NA", "EU"], "b": ["NA", "1"]}, quoting=csv.QUOTE_ALL)
    assert values(path, categorical="a") == [None, "EU"]
    path.write_text('"a","b","c"\n"NA","NA",1\nNA,"1",2\n"EU","2",3\n')
    assert values(path, categorical="a") == ["NA", None, "EU"]
    assert values(path, "b", categorical="b") == [None, "1", "2"]
    assert values(path, categorical="a", na_values="NA") == [None, None, "EU"]
