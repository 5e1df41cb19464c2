"""Training a lens finder. `specfind run` imports none of this."""
