"""The Python calls. They print nothing, and leave signals and torch's random state alone."""
