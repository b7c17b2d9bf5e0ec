"""Masks, attention, decoding steps and shapes, read from the real model as plain records."""
