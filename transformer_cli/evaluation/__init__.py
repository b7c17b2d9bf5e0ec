"""How good outputs are: the metrics, and a model's scores on a set of examples."""
