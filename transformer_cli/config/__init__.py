"""Configs: the schema, and how files and `--set` become one checked `Config`."""
