"""Training steps and layers timed beside their peers, and the parts of `benchmarks.accelerator`."""
