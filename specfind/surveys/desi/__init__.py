"""DESI."""
