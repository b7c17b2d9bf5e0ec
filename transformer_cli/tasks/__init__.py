"""What there is to learn. Everything outside this package speaks to a `Task`, of whatever kind.

A task is a puzzle, whose pairs are generated (synthetic.py), or a user's pairs (text.py).
`prepare`, in preparing.py, turns a config into `TrainingData`. For a user's pairs, text_data.py has
those steps, and the `auto_` modules choose whatever the config leaves open.
"""
