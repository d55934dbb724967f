"""The CSV reader, which accepts files as people and spreadsheets save them."""

from graders.reading.table import Table, read_table

__all__ = ["Table", "read_table"]
