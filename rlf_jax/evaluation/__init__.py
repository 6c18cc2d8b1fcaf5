"""Metrics, the evaluation pass and the report."""
