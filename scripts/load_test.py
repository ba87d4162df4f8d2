"""Put the default probe's service under pressure, on loopback. It stops by itself. For Linux."""

import argparse
from pathlib import Path

from corpus.tacit import DEFAULT_BINARY
from pressure import overload, sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=["overload", "sizes"])
    parser.add_argument("--seconds", type=float, default=300, help="of overload")
    parser.add_argument("--tacit", type=Path, default=DEFAULT_BINARY)
    args = parser.parse_args()
    if args.test == "overload":
        overload.measure(args.tacit, args.seconds)
    else:
        sizes.measure(args.tacit)


if __name__ == "__main__":
    main()
