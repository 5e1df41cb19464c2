"""Builds the Cython kernels in ext/ as specfind._ext.*; the rest is in pyproject.toml."""

import os
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-trapping-math", "-fno-wrapv"]
CHECKED = bool(os.environ.get("SPECFIND_CHECKED"))  # see `make test-memory`
SANITIZE = ["-fsanitize=address", "-g", "-O1"] if CHECKED else []
# One variant of the vector code in place of all, as a target of GCC's; see `make test-vectors`.
if VECTORS := os.environ.get("SPECFIND_VECTORS"):
    FLAGS.append(f'-DSPECFIND_VECTORS="{VECTORS}"')
# Lets sums vectorise. Unlike -ffast-math it keeps NaN and changes nothing outside the module.
REORDER_SUMS = ["-fassociative-math", "-fno-signed-zeros"]
# The others must round as written: upstream's window edges fall exactly on pixels.
MODULES_OF_LONG_SUMS = {"continuum", "noise", "sources", "templates"}
# Cython writes the 1 of `1 + x` as a double, which would widen whole loops over floats.
SINGLE_CONSTANTS = ["-fsingle-precision-constant"]
MODULES_OF_FLOATS = {"continuum", "features", "galaxies", "resample", "sources", "templates"}

extensions = [
    Extension(
        f"specfind._ext.{source.stem}",
        [source.as_posix()],
        extra_compile_args=FLAGS
        + SANITIZE
        + REORDER_SUMS * (source.stem in MODULES_OF_LONG_SUMS)
        + SINGLE_CONSTANTS * (source.stem in MODULES_OF_FLOATS),
        depends=[path.as_posix() for path in Path("ext").glob("*.px[di]")],
        extra_link_args=SANITIZE,
    )
    for source in sorted(Path("ext").glob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/checked" if CHECKED else "build",
        include_path=["ext"],
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "show_performance_hints": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
        },
    ),
    options={"build_ext": {"parallel": True}},
)
