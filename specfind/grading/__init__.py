"""Grading candidates by eye: the page, the files that it exports, and the verdicts."""
