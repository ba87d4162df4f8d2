"""From a pandas data frame to activations, a probe, its scores and its plots, with no server.

A frame has a column `text`, or `prompt` and `response`, or `messages`. Each call runs the `tacit`
program, which `TACIT_BINARY` names if it is not on `PATH`. Each keyword is the flag of that name.
"""

from tacit_client.lab._activations import activations
from tacit_client.lab._evaluation import Evaluation, Plot
from tacit_client.lab._probe import FittedProbe, Probe, fit

__all__ = ["Evaluation", "FittedProbe", "Plot", "Probe", "activations", "fit"]
