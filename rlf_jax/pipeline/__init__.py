"""A whole run: the checks before it, the training of each stage in turn, and its report."""
