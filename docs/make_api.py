"""Writes docs/api.md from the docstrings of the public names. Run it with `make api`."""

import inspect
import re
from annotationlib import Format
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, is_protocol

import specfind
from specfind.core.stages import stage_class

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# Python reference

This page is made from the docstrings, which `help()` also shows. [Python](python.md) has examples.
"""
STAGES = ("squeze", "gasnet", "redrock")


def page() -> str:
    """The text of the page."""
    parts = [INTRODUCTION]
    for name in specfind.__all__:
        value = getattr(specfind, name)
        if inspect.ismodule(value):
            for own in value.__all__:
                parts += _entries(f"{name}.{own}", getattr(value, own))
        else:
            parts += _entries(name, value)
    for name in STAGES:
        stage = stage_class(name)
        parts += _entries(f'stage("{name}")', stage.Config, stage)
    return "\n".join(parts)


def _entries(name: str, value: Any, members_of: Any = None) -> Iterator[str]:
    yield f"## {name}\n"
    yield _block("Options" if members_of else name, value)
    owner = members_of or value
    for own, member in vars(owner).items() if inspect.isclass(owner) else ():
        is_method = inspect.isroutine(member) or isinstance(member, property | cached_property)
        if is_method and _is_in_manual(own):
            yield _block(f".{own}", getattr(owner, own))


def _is_in_manual(method: str) -> bool:
    """A method is public if another page shows it; the rest serve the commands."""
    pages = (it.read_text() for it in PAGE.parent.glob("*.md") if it != PAGE)
    return any(re.search(rf"[.`]{method}\(", text) for text in pages)


def _block(name: str, value: Any) -> str:
    text = re.sub(r"(?m)^(?=.)", "    ", inspect.getdoc(value) or "")
    return f"```text\n{name}{_arguments(value)}\n{text}\n```\n"


def _arguments(value: Any) -> str:
    """Without types, and with only the defaults that read as plain values."""
    is_simple = inspect.isclass(value) and issubclass(value, (Exception, int))
    if is_simple or is_protocol(value) or not callable(value):
        return ""
    shown = []
    for it in inspect.signature(value, annotation_format=Format.STRING).parameters.values():
        is_plain = it.default is it.empty or type(it.default) in (bool, int, float, str, type(None))
        default = it.default if is_plain else ...
        shown += [it.replace(annotation=it.empty, default=default)] * (it.name != "self")
    return str(inspect.Signature(shown)).replace("Ellipsis", "...")


if __name__ == "__main__":
    PAGE.write_text(page())
