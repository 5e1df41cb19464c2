"""FITS access, users' tables, truth and result files. Knows no survey and no stage."""
