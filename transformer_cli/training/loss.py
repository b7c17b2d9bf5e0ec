"""The loss, as plainly as it can be written. `fast/loss.py` gives the same number sooner."""

from torch import Tensor
from torch.nn import functional

from transformer_cli.data.batches import Batch
from transformer_cli.data.tokenizers import PAD
from transformer_cli.model.transformer import Transformer


def summed_loss(model: Transformer, batch: Batch, smoothing: float = 0.0) -> Tensor:
    """Teacher forcing: every position reads the right prefix and predicts the next token."""
    log_probs = model(batch.source, batch.target, batch.source_mask, batch.target_mask)
    return functional.cross_entropy(
        log_probs.flatten(0, 1).float(),
        batch.labels.flatten(),
        ignore_index=PAD,
        label_smoothing=smoothing,  # section 5.4 of the paper
        reduction="sum",
    )
