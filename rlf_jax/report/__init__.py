"""Scores as people read them: tables, figures, the page, and the comparison of runs."""
