"""Where `jaxwright` and `python -m jaxwright` start."""

import sys

from jaxwright import INTERRUPTED


def main() -> None:
    # The import is most of the start, and Ctrl-C during it is no reason for a traceback.
    try:
        from jaxwright import cli

        cli.main()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)


if __name__ == "__main__":
    main()
