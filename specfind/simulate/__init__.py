"""Mock spectra, and real ones varied for training. Nothing here is imported to run a stage."""
