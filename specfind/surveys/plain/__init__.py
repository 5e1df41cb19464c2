"""Spectra in no survey's own format: text, FITS tables and images, and what specutils loads."""
