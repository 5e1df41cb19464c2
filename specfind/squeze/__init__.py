"""SQUEzE (Perez-Rafols et al. 2020): peaks, trial redshifts, line metrics and trees."""
