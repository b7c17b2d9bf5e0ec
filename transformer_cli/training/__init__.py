"""Training: the loop, its optimiser and checkpoints, and the processes that share it."""
