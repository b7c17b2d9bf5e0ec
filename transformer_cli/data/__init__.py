"""A user's files: reading pairs from them, splitting and batching those, and fetching datasets."""
