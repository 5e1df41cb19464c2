"""WEAVE."""
