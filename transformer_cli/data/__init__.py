"""Tasks and their data. Everything outside this package speaks to a `Task`, of whatever kind."""
