"""From text to batches of ids: vocabularies, generated data and parallel text."""
