"""Speed beside peers, and the experiments. Run each as `python -m benchmarks.NAME`."""
