"""The loss, as plainly as it can be written. `fast/loss.py` gives the same number sooner."""

from torch import Tensor

from transformer_cli.data.batches import Batch
from transformer_cli.model.transformer import Transformer


def summed_loss(model: Transformer, batch: Batch, smoothing: float = 0.0) -> Tensor:
    """Teacher forcing: every position reads the right prefix and predicts the next token."""
    log_probs = model(batch.source, batch.target, batch.source_mask, batch.target_mask)
    return model.generator.loss(
        batch.at_labels(log_probs), batch.at_labels(batch.labels), smoothing
    )
