"""Completions and manual pages, generated from the commands."""
