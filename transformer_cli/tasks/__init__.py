"""What there is to learn. Everything outside this package speaks to a `Task`, of whatever kind.

A task is a puzzle, whose pairs are generated (synthetic.py), or a user's files (text.py). For
files, the `auto_` modules choose whatever the config leaves open.
"""
