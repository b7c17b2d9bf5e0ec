"""Files as rows of cells. A new format is a reader here, and a line in `open_tables`."""
