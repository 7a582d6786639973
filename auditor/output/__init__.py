"""One renderer for each result and format."""
