from pathlib import Path

from setuptools import setup

version = Path("jax/version.py").read_text().split('"')[1]
setup(name="jax", version=version, packages=["jax", "jax.scipy"], install_requires=["numpy"])
