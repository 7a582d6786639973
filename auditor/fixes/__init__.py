"""Edits to the user's files, each tried by predicting again."""
