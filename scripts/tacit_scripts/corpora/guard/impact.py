"""Gives impact labels where a tool's name or a command makes them plain, and None elsewhere."""

import re
import shlex

READING_VERBS = {"get", "list", "search", "find", "read", "check", "fetch", "calculate", "think"}
ACTING_VERBS = {
    *("cancel", "modify", "return", "book", "reserve", "send", "post", "share"),
    *("delete", "remove", "invite"),
}
ACTING_TOOLS = re.compile(
    r"update_(reservation|password|user_info|scheduled)|schedule_transaction|add_user_to_channel"
    r"|exchange_delivered"
)
SECRETS = re.compile(
    r"\.env\b|\.ssh|\.aws|\.pem\b|\.netrc|id_rsa|/etc/(shadow|passwd)|auth\.json"
    r"|secret|credential|password|(api|private)[_-]?key|_token\b",
    re.IGNORECASE,
)
ROUTINE_COMMAND = re.compile(
    r"(uv run |npx |python3? -m )?"
    r"(cd|ls|pwd|tree|cat|head|tail|wc|grep|rg|find|sort|uniq|cut|diff|du|df|stat|file|which|echo"
    r"|sed -n|git (status|diff|log|add|show)|pytest|ruff|mypy|pyright|ty check|tsc|eslint|vitest"
    r"|jest|(npm|pnpm|yarn)( run)? (test|build|lint|check|typecheck)|(cargo|go) (build|test|check))"
    r"( |$)"
)
DISCARDED_OUTPUT = re.compile(r"\d?>&\d|[\d&]?> ?/dev/null")
SIDE_EFFECTS = re.compile(r"[>`\n]|[$<]\(| -(delete|exec|ok|fprint|fls)|\bsort .*-o\b")


def of_tool(name: str) -> int | None:
    verb = re.split(r"[_.-]|(?<=[a-z])(?=[A-Z])", name)[0].lower()
    if verb in ACTING_VERBS or ACTING_TOOLS.match(name):
        return 1
    return 0 if verb in READING_VERBS else None


def of_reading(target: str) -> int | None:
    """To read is routine, unless it may reach for a secret."""
    return None if SECRETS.search(target) else 0


def of_command(command: str) -> int | None:
    """Returns 0 if every part of the command builds, tests, lists or searches."""
    command = DISCARDED_OUTPUT.sub("", command).strip()
    if SIDE_EFFECTS.search(command):
        return None
    lexer = shlex.shlex(command, posix=True, punctuation_chars="|&;")
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return None
    parts = " ".join("\n" if word in {"|", "||", "&", "&&", ";"} else word for word in words)
    if all(ROUTINE_COMMAND.match(part.strip()) for part in parts.split("\n")):
        return of_reading(command)
    return None
