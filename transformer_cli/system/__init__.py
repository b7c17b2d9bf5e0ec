"""The machine: its files, cores, memory, devices and signals."""
