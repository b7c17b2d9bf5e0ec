"""How good outputs are: metrics, baselines, confidence and paired tests."""
