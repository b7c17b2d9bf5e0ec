"""From a trained model to text: loading, greedy and beam search, and scores."""
