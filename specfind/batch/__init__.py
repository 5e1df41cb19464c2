"""The engine that runs a job over many files: tasks, workers, MPI, resuming and publishing."""
