"""The paper's experiments, and what the correction and our additions gain."""
