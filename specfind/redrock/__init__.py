"""Refitting quasars with redrock, and the priors that hold it to their redshifts."""
