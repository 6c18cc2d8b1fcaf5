"""All that opens what an earlier release stored."""
