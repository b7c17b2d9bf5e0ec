"""A user's own tasks, attention functions and position schemes.

Their code runs only when the command line names its file, or their own program imports it.
"""
