"""The step that stands in for the QuasarNet afterburner in DESI's pipeline."""
