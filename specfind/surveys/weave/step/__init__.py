"""The step that stands in for aps_squeze.py in WEAVE's APS pipeline."""
