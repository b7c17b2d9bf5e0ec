"""The output layer: the "Linear" and "Softmax" at the top of figure 1 (section 3.4), and the loss.

Another output layer is a subclass of `OutputLayer`, chosen in building.py. pointer.py has one.
"""

from typing import Any, Protocol

from torch import Tensor, nn
from torch.nn import functional


class OutputState(Protocol):
    """What an output layer carries from one decoding step to the next."""

    def keep(self, rows: Tensor) -> None:
        """Keeps these rows of the batch, in this order."""


class OutputLayer(nn.Module):
    """Its `forward(x, tgt, state)` gives the log-probabilities of the token after each of `tgt`."""

    def start(self, src: Tensor, memory: Tensor, src_mask: Tensor) -> OutputState | None:
        """The state before the first output token, if the layer needs one."""
        return None

    def loss(
        self,
        log_probs: Tensor,  # (token, vocabulary)
        labels: Tensor,  # (token,): the right ids
        smoothing: float,
    ) -> Tensor:
        """Cross-entropy, summed over the tokens: how surprised the model is by the right ones.

        Label smoothing (section 5.4) asks it to leave a little probability for every other token.
        """
        return functional.cross_entropy(
            log_probs.float(), labels, label_smoothing=smoothing, reduction="sum"
        )


class Generator(OutputLayer):
    """The paper's output layer. It looks at nothing but the decoder's vector."""

    def __init__(self, d_model: int, vocabulary: int) -> None:
        super().__init__()
        self.projection = nn.Linear(d_model, vocabulary)

    def forward(self, x: Tensor, tgt: Any = None, state: Any = None) -> Tensor:
        logits = self.projection(x)
        return logits.log_softmax(dim=-1)
