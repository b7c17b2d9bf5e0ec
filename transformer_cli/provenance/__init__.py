"""Which code is running: edits to `model/`, and the parts that plug-ins have registered."""
