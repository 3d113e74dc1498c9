"""Files in, frames out: tables as people save them."""

from bayint.readers.table import read_table

__all__ = ["read_table"]
