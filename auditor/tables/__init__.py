"""The catalog as a pandas table."""
