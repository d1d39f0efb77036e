"""Compile the content stream interpreter. Everything else is in pyproject.toml."""

import os

from Cython.Build import cythonize
from setuptools import Extension, setup

MODULES = [f"transforms.pdf.engines.interpreter.{name}" for name in ("tokenizer", "cmaps", "content", "lines")]
# The input is untrusted, so every index is checked against its bounds. A negative one fails that check.
DIRECTIVES = {
    "boundscheck": True,
    "wraparound": False,
    "initializedcheck": False,
    "cdivision": True,
    "infer_types": True,
}
# Without fused multiply-add, every processor computes the same boxes.
FLAGS = [] if os.name == "nt" else ["-O2", "-g0", "-ffp-contract=off"]

extensions = [Extension(name, [f"{name.replace('.', '/')}.py"], extra_compile_args=FLAGS) for name in MODULES]
setup(
    ext_modules=cythonize(extensions, build_dir="build/cython", compiler_directives=DIRECTIVES),
    options={"build_ext": {"parallel": len(MODULES)}},
)
