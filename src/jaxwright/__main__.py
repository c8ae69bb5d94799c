"""Where `jaxwright` and `python -m jaxwright` start."""

import gc
import sys

from jaxwright import INTERRUPTED


def main() -> None:
    # The import is most of the start, and Ctrl-C during it is no reason for a traceback.
    try:
        # Importing leaves no garbage, so collecting meanwhile only costs time.
        gc.disable()
        from jaxwright import cli

        gc.freeze()
        gc.enable()
        cli.main()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


if __name__ == "__main__":
    main()
