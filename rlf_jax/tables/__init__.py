"""The paper's tables 1 to 3, each trained, scored and written by one command."""
