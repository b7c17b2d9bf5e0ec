"""From a model to text: greedy and beam search, and the translator that wraps them."""
