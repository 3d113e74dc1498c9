"""Files as people save them give the clean table, or a message with the remedy."""

import gzip
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from pandas.testing import assert_frame_equal

from bayint.data.coding import read_rows
from bayint.data.training import read_training
from bayint.datasets import load_nhanes
from bayint.readers import read_table

pytestmark = pytest.mark.filterwarnings("error")

NHANES = load_nhanes(complete_cases=False).head(150)
LABELLED = NHANES.select_dtypes("category").columns
CSV = NHANES.to_csv(index=False, lineterminator="\n")
DUTCH = NHANES.to_csv(index=False, lineterminator="\n", sep=";", decimal=",")


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return write_and_read


@pytest.fixture
def read_sheets(tmp_path):
    def write_and_read(*sheets, **options):
        book = Workbook()  # its first sheet stays empty
        for number, rows in enumerate(sheets, start=1):
            sheet = book.create_sheet(f"wave {number}")
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "table.xlsx")
        return read_table(tmp_path / "table.xlsx", **options)

    return write_and_read


def as_lists(table):
    return table.astype(object).where(table.notna(), None).to_dict("list")


def assert_is_nhanes(table):
    assert as_lists(table) == as_lists(NHANES)
    assert table.select_dtypes("category").columns.equals(LABELLED)
    assert table.index.equals(NHANES.index)


def from_r(sep, header):
    lines = NHANES.to_csv(index=False, lineterminator="\n", sep=sep, na_rep="NA").splitlines()
    rows = [f'"{number}"{sep}{line}' for number, line in enumerate(lines[1:], start=1)]
    return "\n".join([header + lines[0], *rows])


SAVED = {
    "semicolons and decimal commas": DUTCH,
    "tabs": CSV.replace(",", "\t"),
    "tabs and decimal commas": DUTCH.replace(";", "\t"),
    "byte-order mark": "\ufeff" + CSV,
    "windows": CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "spaces": CSV.replace(",", " , ").replace("\n", " \n "),
    "no-break spaces": DUTCH.replace(";", "\xa0;"),
    "spss blanks": DUTCH.replace(";;", "; ;").replace(";\n", "; \n"),
    "quoted": NHANES.to_csv(index=False, quoting=1),
    "empty rows": CSV.replace("\n", "\n\n,,,,,,,,,,\n  \n", 3) + ",,,,,,,,,,\n\n",
    "title": "Cohort, wave 1\nExported, today\n\n" + DUTCH,
    "title with a comma": "Cohort, wave 1\n" + CSV,
    "quoted, with an empty last column": NHANES.assign(**{"": ""}).to_csv(index=False, quoting=1),
    "padded title": "Cohort;;;;;;;;;;\n;;;;;;;;;;\n" + DUTCH,
    "sep line": "sep=;\n" + DUTCH,
    "empty last column": CSV.replace("\n", ",\n"),
    "delimiter after rows only": CSV.replace("\n", ",\n").replace(",\n", "\n", 1),
    "pandas index": NHANES.to_csv(),
    "pandas index saved again": "Unnamed: 0" + NHANES.to_csv(),
    "write.csv": from_r(",", '"",'),
    "write.table": from_r("\t", ""),
}


@pytest.mark.parametrize("way", SAVED)
def test_text_as_people_save_it_equals_the_clean_file(read, way):
    assert_is_nhanes(read(SAVED[way]))
    assert_frame_equal(read(SAVED[way]), read(CSV), check_exact=True)


def test_gzip_and_capital_extensions(read):
    assert_is_nhanes(read(gzip.compress(DUTCH.encode()), "TABLE.CSV.GZ"))
    with pytest.raises(ValueError, match="damaged"):
        read(gzip.compress(CSV.encode())[:-20], "table.csv.gz")


@pytest.mark.parametrize("index", [False, True])
def test_excel_with_a_title_and_a_margin(tmp_path, index):
    with pd.ExcelWriter(tmp_path / "table.xlsx", engine="openpyxl") as writer:
        NHANES.to_excel(writer, index=index, startrow=2, startcol=1)
        writer.sheets["Sheet1"]["B1"] = "Cohort"
    assert_is_nhanes(read_table(tmp_path / "table.xlsx"))


def test_parquet_keeps_types_and_the_order_of_levels(tmp_path):
    path = tmp_path / "table.parquet"
    NHANES.to_parquet(path)
    assert_frame_equal(read_table(path), NHANES, check_exact=True)
    pd.DataFrame({"id": ["007", "8"], "on": pd.Timestamp(0)}).set_index("id").to_parquet(path)
    assert as_lists(read_table(path)) == {"id": ["007", "8"], "on": [pd.Timestamp(0)] * 2}
    pq.write_table(pa.table({"id": [123456789012345678, None], "n": [1, None]}), path)
    table = read_table(path, categorical="id")
    assert as_lists(table) == {"id": ["123456789012345678", None], "n": [1, None]}


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_value_labels_become_categories_in_the_order_of_their_codes(tmp_path, kind):
    coded = NHANES.assign(**{name: NHANES[name].cat.codes.replace(-1, np.nan) for name in LABELLED})
    labels = {name: dict(enumerate(NHANES[name].cat.categories)) for name in LABELLED}
    path = tmp_path / f"table.{kind}"
    getattr(pyreadstat, f"write_{kind}")(coded, str(path), variable_value_labels=labels)
    assert_is_nhanes(read_table(path))
    assert read_table(path).smoking.cat.categories.tolist() == ["never", "former", "current"]


def test_declared_missing_codes(tmp_path):
    sav, dta = str(tmp_path / "table.sav"), str(tmp_path / "table.dta")
    frame, labels = pd.DataFrame({"age": [40, 999, -2]}), {"age": {999: "refused"}}
    ranges = {"age": [999, {"lo": -9, "hi": -1}]}
    pyreadstat.write_sav(frame, sav, variable_value_labels=labels, missing_ranges=ranges)
    frame = pd.DataFrame({"age": [40, "a", "b"]})
    pyreadstat.write_dta(frame, dta, missing_user_values={"age": ["a", "b"]})
    assert as_lists(read_table(sav)) == as_lists(read_table(dta)) == {"age": [40, None, None]}


def test_labels_on_only_some_values(tmp_path):
    path = str(tmp_path / "table.sav")
    frame = pd.DataFrame({"age": [40, 80, 99]})
    pyreadstat.write_sav(frame, path, variable_value_labels={"age": {99: "unknown"}})
    with pytest.raises(ValueError, match=r"'age'.*'unknown'.*'40'.*row 1.*na_values=.*numeric="):
        read_table(path)
    assert as_lists(read_table(path, na_values="unknown")) == {"age": [40, 80, None]}
    assert as_lists(read_table(path, numeric="age")) == {"age": [40, 80, 99]}
    assert as_lists(read_table(path, categorical="age")) == {"age": ["40", "80", "unknown"]}


TEN_ROWS = "id,n,x\n" + "".join(f"p{i},{i},{i}.5\n" for i in range(10))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("1.5,no\n2.5,yes\n", "should name the columns"),
        ("a,b,c\n1,2,3\n4,5", "Line 3 has 2 fields instead of 3"),
        ('a,b,c\n1,"x,y",3\n\n4,5\n', "Line 4 has 2 fields"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "Line 3 has 3 fields"),
        ("a,b\n1,2,5\n3,4,5\n", "Column 3 has no name.*line 2"),
        ('a,b\n1,"x\n2,y\n', "Line 2 has a quotation mark"),
        ("a,b\n1,x\0y\n", "Line 2 is not UTF-8"),
        (TEN_ROWS + "Total,45,5.0\n", r"last line \(12\) looks like a total"),
        (TEN_ROWS + "all,45,50\n", "looks like a total"),
        (TEN_ROWS + "Source: our survey,,\n", "footnote"),
        ("a,b\nkg,cm\n1,2\n", "'a'.*'kg'.*line 2"),
        ("a;b\n1,5;2\n2.5;3\n3,5;4\n", "'a' has '2.5'.*line 3"),
    ],
)
def test_broken_text_is_refused(read, content, message):
    with pytest.raises(ValueError, match=rf"table\.csv.*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        ("a;b\n1.234;1\n", "line 2.*decimal=", {"decimal": ","}, [1234]),
        ("a;b\n1,234;1\n", "decimal=", {"decimal": ","}, [1.234]),
        ("a\tb\n1.234\t1\n", "decimal=", {"decimal": "."}, [1.234]),
        ("a;b\n1.234;0,5\n", "decimal=", {"decimal": ","}, [1234]),
        ('a,b\n"1,234",0.5\n', "decimal=", {"decimal": "."}, [1234]),
        ('a,b\n"1,2",0.5\n', "categorical=", {"categorical": "a"}, ["1,2"]),
        ("a\n1,5\n2,5\n", "delimiter=", {"delimiter": ";"}, [1.5, 2.5]),
        ("a\n1\nunknown\n", "'unknown'.*line 3.*na_values=", {"na_values": "unknown"}, [1, None]),
        ("a\n<0.5\n<0.5\n1\n", "'<0.5'", {"categorical": "a"}, ["<0.5", "<0.5", "1"]),
        ("a\nAA\nAa\n", "'AA' and 'Aa'.*line 3.*case=", {"case": "keep"}, ["AA", "Aa"]),
        ("a\nNo\nno.\nYes\n", "case=", {"case": "merge"}, ["no", "no", "yes"]),
        ('a\nx y\n"x\ny"\n', "case=", {"case": "merge"}, ["x y", "x y"]),
        ('a,b\n"1,5",2\n', "decimal=", {"decimal": ","}, [1.5]),
        ("a,b\n1,2\n2,see notes\n", "exclude=", {"exclude": "b"}, [1, 2]),
        ("a,b,b\n1,2,3\n", "named 'b'.*exclude=", {"exclude": "b"}, [1]),
        ("a,,b\n1,2,3\n", "Column 2 has no name.*columns=", {"columns": "a"}, [1]),
        ("a\nné\n".encode("cp1252"), "Line 2.*encoding=", {"encoding": "cp1252"}, ["né"]),
        ("a\nné\n".encode("utf-16"), "encoding=", {"encoding": "utf-16"}, ["né"]),
    ],
)
def test_the_option_named_settles_an_ambiguity(read, content, message, options, expected):
    with pytest.raises(ValueError, match=message):
        read(content)
    assert as_lists(read(content, **options))["a"] == expected


def test_what_is_missing(read):
    table = read("a,b,c\nNone,.,TRUE\nNA,-9,NA\nnone at all,#N/A,FALSE\n", na_values="-9")
    assert as_lists(table) == {
        "a": ["None", None, "none at all"],
        "b": [None] * 3,
        "c": [True, None, False],
    }
    assert as_lists(read("a,b\n99,99\nNA,NA\n", na_values={"a": 99}))["b"] == [99, None]


def test_identifiers_and_row_names_are_not_changed(read):
    table = read(",id\n007,007\n8,123456789012345678\n9,\n", categorical="id")
    assert as_lists(table) == {"id": ["007", "123456789012345678", None]}
    assert table.index.tolist() == ["007", "8", "9"]
    assert read("inf,2019\n0,1\n").columns.tolist() == ["inf", "2019"]
    assert read(",a\n0,1\n2,1\n").index.tolist() == [0, 2]


def test_text_after_many_numbers_is_found(read):
    with pytest.raises(ValueError, match=r"'<1'.*line 300002"):
        read("a,b\n" + "1.5,2\n" * 300_000 + "<1,2\n")
    with pytest.raises(ValueError, match="decimal="):
        read("a;b\n" + "1;2\n" * 200 + "1.234;2\n")


def test_one_row_reads_as_in_the_training_file(read):
    options = {"case": "merge", "categorical": "age"}
    training = read_training(read(DUTCH, **options), "sbp", missing="drop", categorical="age")
    lines = DUTCH.splitlines(keepends=True)
    for position, row in enumerate(training.rows.index[:10]):
        _, x, _ = read_rows("data", read(lines[0] + lines[row + 1], **options), training.columns)
        np.testing.assert_array_equal(x[:, 0], training.x[:, position])


def test_excel_cells(read_sheets):
    rows = [["id ", "x", 2019], ["007", 1.234, True], [], [8, "12,5", False]]
    with pytest.raises(ValueError, match=r"'12,5'.*row 4.*decimal="):
        read_sheets(rows)
    table = read_sheets(rows, decimal=",", categorical="id")
    assert as_lists(table) == {"id": ["007", "8"], "x": [1.234, 12.5], "2019": [True, False]}
    with pytest.raises(ValueError, match=r"'#DIV/0!'.*row 3"):
        read_sheets([["x"], [1], ["#DIV/0!"]])
    with pytest.raises(ValueError, match="total"):
        read_sheets([["id", "x"], [1, 5], [2, 6], ["Totaal", 11]], columns="x")


def test_several_sheets(read_sheets):
    sheets = [["a"], [1]], [["a"], [2]]
    with pytest.raises(ValueError, match=r"'wave 1', 'wave 2'.*sheet="):
        read_sheets(*sheets)
    with pytest.raises(ValueError, match="Did you mean 'wave 2'"):
        read_sheets(*sheets, sheet="wave2")
    assert read_sheets(*sheets, sheet="wave 2").a.tolist() == [2]


@pytest.mark.parametrize("option", ["columns", "exclude", "categorical", "numeric"])
def test_unknown_columns(read, option):
    with pytest.raises(ValueError, match=f"{option} names 'BMI'.*Did you mean 'bmi'"):
        read(CSV, **{option: ["BMI"]})


@pytest.mark.parametrize("kind", ["xlsx", "parquet", "sav", "dta", "sas7bdat", "xpt", "docx"])
def test_a_file_that_is_not_what_its_name_says(read, kind):
    with pytest.raises(ValueError, match=rf"table\.{kind}.*extension"):
        read(CSV, f"table.{kind}")


def test_an_address_is_a_local_path(tmp_path):
    (tmp_path / "table.csv").write_text(CSV)
    with pytest.raises(FileNotFoundError, match="no file"):
        read_table((tmp_path / "table.csv").as_uri())


@pytest.mark.parametrize(
    ("kind", "module", "extra"),
    [
        ("xlsx", "python_calamine", "excel"),
        ("parquet", "pyarrow.parquet", "parquet"),
        ("sav", "pyreadstat", "stats"),
    ],
)
def test_an_absent_extra_is_named(read, monkeypatch, kind, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"bayint\[{extra}\]"):
        read("", f"table.{kind}")


@given(
    rows=st.lists(
        st.tuples(
            st.floats(allow_nan=False),
            st.integers(-(2**63) + 1, 2**63 - 1),
            st.text('ab é,;\t"\n', max_size=5).map("x{}x".format),
        ),
        max_size=8,
    ),
    dialect=st.sampled_from([",.", ";,", ";.", "\t,", "\t."]),
    ending=st.sampled_from(["\n", "\r\n"]),
)
def test_round_trip(tmp_path_factory, rows, dialect, ending):
    frame = pd.DataFrame([*rows, (0.1 + 0.2, 0, "None")], columns=["x", "n", "label"])
    path = tmp_path_factory.mktemp("round") / "table.csv"
    frame.to_csv(path, index=False, sep=dialect[0], decimal=dialect[1], lineterminator=ending)
    assert as_lists(read_table(path, case="keep")) == as_lists(frame)
