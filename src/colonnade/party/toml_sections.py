"""Change one section of a TOML file, and leave the rest as its author wrote it.

tomlkit gives a comment to the section above it, so that adding or removing a section would move or
lose its neighbour's. Here a comment directly above a header stays with that header.
"""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import tomlkit

Keys = tuple[str, ...]
_HEADER = re.compile(r"^(?:[ \t]*#.*\n)*[ \t]*(\[.*\])[ \t]*(?:#.*)?$", re.MULTILINE)


@dataclass
class _Section:
    path: Keys
    text: str


def put(text: str, path: Keys, values: Mapping[str, Any], remarks: Mapping[str, str]) -> str:
    """Make these the section's values; None removes one. A new section's keys get `remarks`."""
    sections = _split(text)
    for section in sections:
        document = tomlkit.parse(section.text)
        if len(section.path) <= len(path) and (table := _find(document, path)) is not None:
            for key, value in values.items():
                if value is None:
                    table.pop(key, None)
                elif table.get(key) != value:
                    table[key] = _item(value)
            section.text = tomlkit.dumps(document)
            return "".join(each.text for each in sections)
    fresh = tomlkit.document()
    for key, value in values.items():
        if value is not None:
            fresh[key] = item = _item(value)
            if key in remarks:
                item.comment(remarks[key])
    header = ".".join(tomlkit.key(key).as_string() for key in path)
    kin = [at for at, each in enumerate(sections) if each.path[:2] == path[:2]]
    cut = kin[-1] + 1 if kin else len(sections)
    before, after = ("".join(s.text for s in part) for part in (sections[:cut], sections[cut:]))
    return f"{before.rstrip()}\n\n[{header}]\n{tomlkit.dumps(fresh)}" + (after and f"\n{after}")


def drop(text: str, path: Keys) -> str:
    """Remove a section, those inside it, and their comments."""
    kept = [each for each in _split(text) if each.path[: len(path)] != path]
    for section in kept:
        document = tomlkit.parse(section.text)
        if (parent := _find(document, path[:-1])) is not None and path[-1] in parent:
            del parent[path[-1]]
            section.text = tomlkit.dumps(document)
    return "".join(each.text for each in kept).rstrip() + "\n"


def _split(text: str) -> list[_Section]:
    sections, start = [], 0
    path: Keys = ()
    for match in _HEADER.finditer(text):
        try:
            tomllib.loads(text[start : match.start()])
            nested = tomllib.loads(match[1])
        except tomllib.TOMLDecodeError:  # The line is inside a long string or list.
            continue
        sections.append(_Section(path, text[start : match.start()]))
        start, path = match.start(), ()
        while nested:
            key, nested = nested.popitem()
            path += (key,)
    return [*sections, _Section(path, text[start:])]


def _find(document: Any, path: Keys) -> Any:
    for key in path:
        if (document := document.get(key)) is None:
            break
    return document


def _item(value: Any) -> Any:
    if isinstance(value, dict):
        inline = tomlkit.inline_table()
        inline.update(value)
        return inline
    if isinstance(value, str) and "\n" in value and "\r" not in value and value[0] != "\n":
        return tomlkit.string(value, multiline=True)
    item = tomlkit.item(value)
    if isinstance(item, tomlkit.items.Array) and len(item.as_string()) > 70:
        item.multiline(True)
    return item
