"""Rewrites the table in releases.md from the catalog: python -m docs.make_releases"""

import re
from pathlib import Path

from jaxwright.catalog.accelerator import CPU, Accelerator, Cuda
from jaxwright.catalog.classic import ClassicRecipe, classic_recipes
from jaxwright.catalog.evidence import evidence
from jaxwright.catalog.install import bounds
from jaxwright.catalog.recipes import shipped_fixes

PAGE = Path(__file__).with_name("releases.md")
COLUMNS = ["jaxlib", "Python", "CUDA", "cuDNN", "Bazel", "Windows CPU", "Windows CUDA", "Linux CUDA", "Upper bounds"]


def _build(recipe: ClassicRecipe, platform: str, accelerator: Accelerator) -> str:
    status = evidence(recipe.version, platform, accelerator).status
    if status == "broken":
        return "refused"
    if fixes := shipped_fixes(recipe.version, platform, accelerator):
        return f"{status} ({len(fixes)})"
    return status


def _row(recipe: ClassicRecipe) -> list[str]:
    usual_cuda = Cuda(min(recipe.cuda_lines.values()))
    cudas = [recipe.oldest_cuda.get(line, f"{line}.0") for line in recipe.cuda_lines]
    cudnns = [recipe.oldest_cudnn, *(f"{major}.0" for major in recipe.cudnn_majors[1:])]
    return [
        str(recipe.version),
        f"{recipe.pythons[0]}-{recipe.pythons[-1]}",
        ", ".join(f"{oldest}+" for oldest in cudas),
        ", ".join(f"{oldest}+" for oldest in cudnns),
        str(recipe.bazel),
        _build(recipe, "windows", CPU),
        _build(recipe, "windows", usual_cuda),
        _build(recipe, "linux", usual_cuda),
        " ".join(f"`{bound}`" for bound in bounds(recipe.version)),
    ]


def table() -> str:
    rows = [COLUMNS, ["---"] * len(COLUMNS), *map(_row, classic_recipes().values())]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def page() -> str:
    text = PAGE.read_text(encoding="utf-8")
    return re.sub(r"(?m)^\| jaxlib \| Python \|.*\n(\|.*\n)*", lambda _: table(), text, count=1)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8", newline="\n")
