"""Files: survey spectra, truth tables and results."""
