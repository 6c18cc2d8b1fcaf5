"""Comparisons with peers, and the measurements behind the manual's figures, grouped by subject.

Run each from the checkout as a module, such as `python -m benchmarks.speed.steps so2_brdf:dense`.
"""
