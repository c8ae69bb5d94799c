"""The page that picks a wheel. Every rule is worked out here, and its script only looks the answers up."""

import functools
from typing import Any

from packaging.version import Version

from jaxwright.catalog import cuda as nvidia
from jaxwright.catalog import gpus, install
from jaxwright.catalog import old_fit as fit
from jaxwright.index.ledger import TESTED, Entry
from jaxwright.system.templates import render

# The script puts the page's own address in its place.
UNKNOWN_ADDRESS = "<index>"
_PYTHON_MINORS = range(7, 16)


def page(wheels: list[tuple[Entry, str]], index_url: str | None) -> str:
    offers = [entry.offer for entry, _ in wheels]
    choices = _choices(offers)

    @functools.cache
    def suited(offer: fit.Offer) -> dict[str, list[str]]:
        return {
            name: [key for key, value in options.items() if fit.RULES[name](offer, value)]
            for name, options in choices.items()
            if name != "jaxlib"
        }

    rows = [
        {
            "entry": entry,
            "link": link,
            "offer": offer,
            "tested": TESTED[entry.tested],
            "suits": suited(offer._replace(release=Version("0"))) | {"jaxlib": [str(offer.release)]},
            "commands": install.commands(entry.installable, index_url or UNKNOWN_ADDRESS),
        }
        for (entry, link), offer in zip(wheels, offers, strict=True)
    ]
    # jaxlib itself first, and the newest at the top.
    rows.reverse()
    rows.sort(key=lambda row: row["entry"].name.project != "jaxlib")  # type: ignore[attr-defined]
    gpu_names = [(name, gpus.dotted(capability)) for name, capability in sorted(gpus.names().items())]
    return render(
        "index/picker.html.j2",
        rows=rows,
        choices=choices,
        labels=fit.LABELS,
        gpu_names=gpu_names,
        unknown=UNKNOWN_ADDRESS,
    )


def _choices(offers: list[fit.Offer]) -> dict[str, dict[str, Any]]:
    """For each choice, from the text of each option to the value that the rules take."""
    versions = {
        "jaxlib": sorted({offer.release for offer in offers}, reverse=True),
        "python": [Version(f"3.{minor}") for minor in _PYTHON_MINORS],
        "cuda": list(nvidia.toolkits()),
        "cudnn": sorted({*nvidia.cudnn_releases(), *(Version(f"9.{minor}") for minor in range(21))}),
        # Every driver from one floor up to the next gets the same answer.
        "driver": sorted({Version(offer.driver_floor or "0") for offer in offers} | {Version("0")}),
    }
    choices: dict[str, dict[str, Any]] = {name: {str(v): v for v in listed} for name, listed in versions.items()}
    capabilities = sorted({number for toolkit in nvidia.toolkits().values() for number in toolkit.gpus})
    choices["gpu"] = {gpus.dotted(capability): capability for capability in capabilities}
    choices["platform"] = {"Windows": "windows", "Linux": "linux"}
    return {name: choices[name] for name in fit.LABELS}
