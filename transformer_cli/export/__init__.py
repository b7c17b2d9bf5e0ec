"""Writing a run as a CTranslate2 model, and checking that it says the same."""
