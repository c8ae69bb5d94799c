arguments = dict(python_requires=">=3.11")  # noqa: C408 - spelt as upstream's call of setup spells it
