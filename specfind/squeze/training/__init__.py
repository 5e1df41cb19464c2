"""Training a quasar finder. `specfind run` imports none of this."""
