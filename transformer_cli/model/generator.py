"""The "Linear" and "Softmax" at the top of figure 1 (section 3.4 of the paper)."""

from torch import Tensor, nn


class Generator(nn.Module):
    """Turns the decoder's vector at a position into log-probabilities of the next token."""

    def __init__(self, d_model: int, vocabulary: int) -> None:
        super().__init__()
        self.projection = nn.Linear(d_model, vocabulary)

    def forward(self, x: Tensor) -> Tensor:
        logits = self.projection(x)
        return logits.log_softmax(dim=-1)
