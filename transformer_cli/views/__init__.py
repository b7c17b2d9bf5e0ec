"""Everything that is printed or drawn. Results go to stdout, and messages to stderr."""
