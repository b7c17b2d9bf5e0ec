"""Learning: from prepared data to a scored model, in memory. Nothing here knows of a run folder.

    fit            fitting.py      trains each member of the ensemble, and scores them together
    train_member   loop.py         step, validate, checkpoint
    Trainer.step   trainer.py      a batch, its loss (loss.py) and the update (optimizer.py)

Whoever shows progress or stores checkpoints watches from outside, as an `Observer` (progress.py).
"""
