"""The compiled kernels of ext/. They trust their arguments: call them through their wrappers."""
