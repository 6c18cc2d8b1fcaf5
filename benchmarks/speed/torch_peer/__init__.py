"""The same networks and losses in PyTorch, on the same weights, as the peer for timing."""
