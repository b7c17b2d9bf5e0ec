"""Which of torchrun's processes this is. It needs no torch."""

import os


def rank_and_count() -> tuple[int, int]:
    if not {"RANK", "LOCAL_RANK", "WORLD_SIZE", "MASTER_ADDR"} <= os.environ.keys():
        return 0, 1
    return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
