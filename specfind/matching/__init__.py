"""Comparing spectra with rest-frame templates, as both stages do."""
