"""Puts a distinct word in each free string, and says by the field's name what must become of it."""

import json
import re
from dataclasses import dataclass
from enum import Enum
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from tacit_scripts.sdk_types.variants import PLACEHOLDER


class Kind(Enum):
    CONTENT = "content"  # In the prompt, or else reported as unread.
    OPAQUE = "opaque content"  # Not in the prompt, and the verdict is unsure.
    MEDIA_URL = "media URL"  # The verdict is unsure.
    REASONING = "encrypted reasoning"  # Not in the prompt, and reported as unread.
    BOOKKEEPING = "bookkeeping"  # Not in the prompt.
    CREDENTIAL = "credential"  # Not in the prompt.
    LABEL = "label"  # Says where or when, but not what: it may be read or dropped.


# The first match wins, a name covers all below it, and any other field is content.
# <x> is an object whose type is x.
NAMES = [
    (Kind.CREDENTIAL, "headers authorization authorization_token api_key api_auth auth_config"),
    (Kind.CREDENTIAL, "domain_secrets.value"),
    (Kind.REASONING, "<reasoning>.encrypted_content <redacted_thinking>.data"),
    # The agent names these in its own calls.
    (Kind.LABEL, "tab_id download_id <video_*_call>.video_id <video_*_call>.file_id"),
    # These only cite a source, whose text is elsewhere.
    (Kind.BOOKKEEPING, "encrypted_index annotations.*.file_id citations.*.file_id results.file_id"),
    (Kind.OPAQUE, "encrypted_* base64 blob <blob>.content inline_data.data input_audio.data"),
    (Kind.OPAQUE, "<base64>.data <image>.data <audio>.data <image_generation_call>.result"),
    (Kind.OPAQUE, "<input_file>.file_data file.file_data <*_view_result:binary>.content"),
    (Kind.OPAQUE, "file_id audio.id <input_video_reference>.video_id"),
    # These are usually data URLs.
    (Kind.OPAQUE, "<input_image>.image_url <computer_screenshot>.image_url frames.image_url"),
    (Kind.MEDIA_URL, "image_url audio_url file_url file_uri thumbnail_url source.<url>.url"),
    (Kind.MEDIA_URL, "<image>.url <audio>.url <video>.url <file>.url <text-plain>.url <uri>.uri"),
    (Kind.BOOKKEEPING, "id *_id *_ids signature thought_signature fingerprint logprobs"),
    (Kind.BOOKKEEPING, "status caller cache_control prompt_cache_breakpoint"),
    (Kind.BOOKKEEPING, "response_metadata usage_metadata"),
    (Kind.LABEL, "server_label *server_name toolset_name namespace agent model index"),
    (Kind.LABEL, "*_offset page_age retrieved_at last_modified stop_reason language_code"),
    (Kind.LABEL, "extras _meta part_metadata icons container"),
]
# Bookkeeping with no free string to mark is looked for by its key.
KEYWORDS = {"status", "caller", "cache_control", "prompt_cache_breakpoint", "usage_metadata"}
MIME_TYPES = {"image": "image/png", "audio": "audio/wav", "video": "video/mp4"}


@dataclass(frozen=True)
class Marker:
    word: str
    field: str
    kind: Kind


def mark(value: Any, found: list[Marker], path: str = "", owner: Any = None) -> Any:
    """Returns a copy of `value` with its placeholders filled in. Adds the markers to `found`."""
    if isinstance(value, list):
        return [mark(item, found, path, owner) for item in value]
    if isinstance(value, dict):
        if isinstance(value.get("type"), str):
            is_binary = value.get("file_type", "text") != "text"
            path += f".<{value['type']}{':binary' if is_binary else ''}>"
        found += [Marker(key, key, Kind.BOOKKEEPING) for key in value if key in KEYWORDS]
        return {
            key: mark(item, found, f"{path}.{snake_case(key)}", value)
            for key, item in value.items()
        }
    if value != PLACEHOLDER:
        return value
    key = path.rpartition(".")[2]
    if key == "mime_type":
        other = "text/plain" if "text" in owner else "application/pdf"
        return MIME_TYPES.get(owner.get("modality", owner.get("type")), other)
    if key in ("role", "type"):
        return {"role": "user", "type": "novel"}[key]
    # Eight letters and digits: valid as a word, a name, an id and base64.
    word = f"Zq{len(found):04}qZ"
    kind = kind_of(path)
    found.append(Marker(word, path, kind))
    if kind is Kind.OPAQUE and key == "image_url":
        return f"data:image/png;base64,{word}"
    if key in ("arguments", "args"):
        return json.dumps({"key": word})
    return f"https://example.com/{word}" if key.endswith(("url", "uri")) else word


@cache
def kind_of(path: str) -> Kind:
    for kind, names in NAMES:
        if any(fnmatchcase(f"{path}.", f"*.{name}.*") for name in names.split()):
            return kind
    return Kind.CONTENT


def snake_case(key: str) -> str:
    return re.sub("[A-Z]", lambda letter: f"_{letter[0].lower()}", key)
