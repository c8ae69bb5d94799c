"""The names of Python projects."""

import re


def normalized(project: str) -> str:
    """As a wheel's file name spells it. Two names of one project give the same."""
    return re.sub(r"[-_.]+", "_", project).lower()
