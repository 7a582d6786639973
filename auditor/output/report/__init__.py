"""The regional report: what it says, and its HTML and Markdown forms."""
