"""The public functions, which compose the parts below."""
