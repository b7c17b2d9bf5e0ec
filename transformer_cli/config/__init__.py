"""Configs: a `Recipe` is what the user wrote, and a `Config` is that with every key filled in."""
