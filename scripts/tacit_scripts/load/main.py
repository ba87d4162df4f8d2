"""Put the service under load, on loopback. It needs Linux, and stops by itself."""

import argparse

from tacit_scripts.load import awkward, burst, overload, sizes
from tacit_scripts.tacit import Tacit, add_binary_flag


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", choices=["overload", "sizes", "awkward", "burst"])
    parser.add_argument("--seconds", type=float, default=300, help="of overload")
    parser.add_argument("--rounds", type=int, default=4, help="of awkward requests")
    parser.add_argument("--seed", type=int, default=0, help="of awkward requests")
    parser.add_argument("--probe", default="default", help="for awkward requests and the burst")
    add_binary_flag(parser)
    args = parser.parse_args()
    tacit = Tacit(args.tacit)
    match args.test:
        case "overload":
            overload.measure(tacit, args.seconds)
        case "sizes":
            sizes.measure(tacit)
        case "awkward":
            awkward.measure(tacit, args.probe, args.rounds, args.seed)
        case "burst":
            burst.measure(tacit, args.probe)
