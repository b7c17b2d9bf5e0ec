"""A file per command: read the options, call the library, hand its records to a view.

Modules that need torch are imported inside the commands, once the options and the config have
been checked, so that `--help` and mistakes cost no wait.
"""
