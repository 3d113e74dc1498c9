"""Write the SAS table and catalog in tests/readers/sas, with made-up values. For Linux.

pyreadstat offers no writer for these formats, but the ReadStat library inside it has one.
"""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_char_p, c_double, c_size_t, c_ssize_t, c_void_p
from pathlib import Path

from pyreadstat import _readstat_writer

FOLDER = Path(__file__).parents[1] / "tests" / "readers" / "sas"
STRING, DOUBLE = 0, 5  # readstat_type_t
FORMATS = {"$ARM": {"a": "active", "p": "placebo"}, "SEXF": {1.0: "male", 2.0: "female"}}
COLUMNS = {  # each with its format and values
    "arm": ("$ARM6.", ["p", "a", "p"]),
    "sex": ("SEXF8.", [2.0, 1.0, 1.0]),
    "town": ("", ["Liège", "Gent", "Gent"]),
}

library = ctypes.CDLL(_readstat_writer.__file__)


def call(name: str, *arguments: object) -> c_void_p:
    function = getattr(library, f"readstat_{name}")
    function.restype = c_void_p
    as_c = {str: lambda text: c_char_p(text.encode("latin-1")), float: c_double, int: c_size_t}
    return c_void_p(function(*(as_c.get(type(each), lambda x: x)(each) for each in arguments)))


@contextmanager
def writing(name: str) -> Iterator[c_void_p]:
    with (FOLDER / name).open("wb") as file:
        signature = ctypes.CFUNCTYPE(c_ssize_t, c_void_p, c_size_t, c_void_p)
        write = signature(lambda data, size, _: file.write(ctypes.string_at(data, size)))
        writer = call("writer_init")
        call("set_data_writer", writer, write)
        call("writer_set_file_format_is_64bit", writer, 0)
        yield writer
        call("end_writing", writer)


def kind(value: object) -> tuple[int, str]:
    return (STRING, "string") if isinstance(value, str) else (DOUBLE, "double")


FOLDER.mkdir(exist_ok=True)
with writing("labels.sas7bcat") as writer:
    for name, labels in FORMATS.items():
        code, word = kind(next(iter(labels)))
        label_set = call("add_label_set", writer, code, name)
        for value, label in labels.items():
            call(f"label_{word}_value", label_set, value, label)
    call("begin_writing_sas7bcat", writer, None)

with writing("trial.sas7bdat") as writer:
    variables = {}
    for name, (format_name, values) in COLUMNS.items():
        variables[name] = call("add_variable", writer, name, kind(values[0])[0], 8)
        call("variable_set_format", variables[name], format_name)
    call("begin_writing_sas7bdat", writer, None, 3)
    for row in range(3):
        call("begin_row", writer)
        for name, (_, values) in COLUMNS.items():
            call(f"insert_{kind(values[row])[1]}_value", writer, variables[name], values[row])
        call("end_row", writer)
