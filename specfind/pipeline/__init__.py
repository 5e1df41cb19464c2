"""What the commands do: stages, training and scoring, run over files."""
