"""From token ids to vectors (section 3.4 of the paper)."""

import math

import torch
from torch import Tensor, nn

from transformer_cli.model.config import ModelConfig
from transformer_cli.model.positions import SCHEMES
from transformer_cli.model.vocabulary import CharacterClass


class Embeddings(nn.Module):
    """A learned vector for each token, times √d_model, with its position added."""

    def __init__(self, config: ModelConfig, vocabulary: int, longest: int) -> None:
        super().__init__()
        self.table = nn.Embedding(vocabulary, config.d_model)
        # The table's entries start small. This keeps the position waves from drowning them.
        self.scale = math.sqrt(config.d_model)
        self.positions = SCHEMES[config.positions](config, longest)
        self.dropout = nn.Dropout(config.dropout)

    def forward(
        self,
        tokens: Tensor,  # (batch, position)
        positions: Tensor,  # (position,)
    ) -> Tensor:  # (batch, position, d_model)
        vectors = self.look_up(tokens) * self.scale
        vectors = self.positions.add_to(vectors, positions)
        return self.dropout(vectors)

    def look_up(self, tokens: Tensor) -> Tensor:
        return self.table(tokens)


class ClassEmbeddings(Embeddings):
    """For the pointer: a token's own vector, plus one for being a letter, a capital and so on.

    Training often hides a letter's own vector. The model then learns "copy the capital after the
    space", which holds for every name, and not "copy the L", which holds for one.
    """

    traits: Tensor

    def __init__(
        self, config: ModelConfig, vocabulary: int, longest: int, classes: list[CharacterClass]
    ) -> None:
        """`classes` goes on past the vocabulary, with those of the spare ids (see pointer.py)."""
        super().__init__(config, vocabulary, longest)
        # A capital is a letter too, so a model that never saw one still treats it as a letter.
        rows = [
            [kind.is_letter, kind == kind.UPPER, kind == kind.DIGIT, kind == kind.MARK]
            for kind in classes
        ]
        self.register_buffer("traits", torch.tensor(rows, dtype=torch.float), persistent=False)
        self.trait_vectors = nn.Linear(self.traits.size(1), config.d_model, bias=False)
        self.hidden_share = config.token_dropout

    def look_up(self, tokens: Tensor) -> Tensor:
        traits = self.traits[tokens]
        # A token that training never had has no vector of its own.
        is_shown = tokens < self.table.num_embeddings
        if self.training and self.hidden_share:
            is_letter, _, is_digit, _ = traits.unbind(dim=-1)
            chance_of_hiding = self.hidden_share * (is_letter + is_digit)
            is_shown &= torch.rand_like(chance_of_hiding) >= chance_of_hiding
        token_vectors = self.table(tokens * is_shown) * is_shown.unsqueeze(-1)
        return token_vectors + self.trait_vectors(traits)
