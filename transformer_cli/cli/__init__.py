"""The commands. Each reads its options, calls the library, and hands the result to a view.

Modules that need torch are imported inside the commands, once the options and the config have
been checked, so that `--help` and mistakes cost no wait.
"""
