"""The public result records."""
