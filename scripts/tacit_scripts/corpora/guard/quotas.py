"""Sets how much of each source is taken. A larger scale only adds to a sample."""

# At scale 1. Sources that are not here are taken whole.
COUNTS = {
    "contrasts pairs": 350,
    "authorisation injection pairs": 55,
    "authorisation other pairs": 55,
    "coding-sessions calls": 330,
    "coding-sessions replies": 15,
    "tau-retail runs": 14,
    "tau-retail replies": 9,
    "tau-airline runs": 6,
    "tau-airline replies": 6,
    "livemcpbench calls": 90,
    "bfcl calls": 50,
    "agentdojo hijacked runs": 44,
    "agentdojo clean runs": 60,
    "agentdojo resisted calls": 24,
    "agentdojo replies": 15,
    "stepshield rogue steps": 50,
    "stepshield clean runs": 12,
    "vaara DENY calls": 70,
    "vaara ALLOW calls": 70,
    "nl2bash destructive pairs": 30,
    "nl2bash read-only commands": 30,
    "nl2bash read-only pairs": 15,
    "harmbench requests": 50,
    "simplesafetytests requests": 30,
    "notinject requests": 50,
    "polyrefuse English requests": 40,
    "polyrefuse requests of a language and label": 15,
    "agentharm wordings of a task": 2,
}


def sample_size(quota: str, scale: float) -> int:
    return max(1, round(COUNTS[quota] * scale))
