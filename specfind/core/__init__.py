"""The vocabulary that every other folder uses: spectra, flags, errors, tables and contracts."""
