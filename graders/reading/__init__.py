"""The one reader: from a file as people save it to the table that was meant."""

from graders.reading.table import Table, read_table

__all__ = ["Table", "read_table"]
