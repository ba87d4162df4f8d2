"""Put the service under pressure, on loopback. It stops by itself. For Linux."""

import argparse
from pathlib import Path

from corpus.tacit import DEFAULT_BINARY
from pressure import awkward, burst, overload, sizes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=["overload", "sizes", "awkward", "burst"])
    parser.add_argument("--seconds", type=float, default=300, help="of overload")
    parser.add_argument("--rounds", type=int, default=4, help="of awkward requests")
    parser.add_argument("--seed", type=int, default=0, help="of awkward requests")
    parser.add_argument("--probe", default="default", help="for awkward requests and the burst")
    parser.add_argument("--tacit", type=Path, default=DEFAULT_BINARY)
    args = parser.parse_args()
    match args.test:
        case "overload":
            overload.measure(args.tacit, args.seconds)
        case "sizes":
            sizes.measure(args.tacit)
        case "awkward":
            awkward.measure(args.tacit, args.probe, args.rounds, args.seed)
        case "burst":
            burst.measure(args.tacit, args.probe)


if __name__ == "__main__":
    main()
