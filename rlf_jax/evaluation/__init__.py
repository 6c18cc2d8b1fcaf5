"""Measures, and the pass that takes them over a dataset."""
