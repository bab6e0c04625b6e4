#!/usr/bin/env python3
"""generate.py python|node DESCRIBE: prints a package's options and their types, from the table that DESCRIBE prints."""

import json
import keyword
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

NOTE = "Generated from src/policy/option.c by bindings/options/generate.py."
# Only the command writes that file. A package returns the result.
LEFT_OUT = {"result"}


@dataclass
class Option:
    key: str
    argument: str | None
    help: str
    choices: list[str]
    is_quantity: bool
    is_list: bool
    is_allow_list: bool
    has_pairs: bool
    one_shot: bool
    long_lived: bool

    @property
    def kind(self) -> str:
        """What one value is."""
        if self.argument is None:
            return "switch"
        if self.choices:
            return "choice"
        if self.argument == "DURATION":
            return "duration"
        if self.is_quantity or re.fullmatch(r"N|(\[\w+:\])?PORT", self.argument):
            return "number"
        return "path" if self.argument in ("FILE", "DIR", "PATH") else "text"

    @property
    def summary(self) -> str:
        return f"{self.argument}: {self.help}" if self.argument else self.help


def python_name(option: Option) -> str:
    return option.key + "_" * keyword.iskeyword(option.key)


def python_type(option: Option) -> str:
    one = {
        "switch": "bool",
        "choice": f"Literal{json.dumps(option.choices)}",
        "duration": "float | timedelta | str",
        "number": "float | str",
        "path": "str | PathLike[str]",
        "text": "str",
    }[option.kind]
    return one + f" | Sequence[{one}]" * option.is_list + " | Mapping[str, str | None]" * option.has_pairs + " | None"


def python(options: list[Option]) -> Iterator[str]:
    yield f'"""{NOTE}"""\n'
    yield "from collections.abc import Mapping, Sequence\nfrom datetime import timedelta\nfrom os import PathLike"
    yield "from typing import Literal, NamedTuple, TypedDict\n\n"
    yield "class Option(NamedTuple):\n    key: str\n    kind: str\n    is_list: bool\n    is_allow_list: bool"
    yield "    has_pairs: bool\n"
    for name, scope in (("RunPolicy", "one_shot"), ("SandboxPolicy", "long_lived")):
        chosen = [option for option in options if getattr(option, scope)]
        yield f"\nclass {name}(TypedDict, total=False):"
        for option in chosen:
            yield f"    {python_name(option)}: {python_type(option)}\n    {option.summary!r}"
        yield f"\n\n{scope.upper()} = {{"
        for option in chosen:
            row = (option.key, option.kind, option.is_list, option.is_allow_list, option.has_pairs)
            yield f"    {python_name(option)!r}: Option{row},"
        yield "}\n"


def node_name(option: Option) -> str:
    return re.sub(r"_(.)", lambda found: found[1].upper(), option.key)


def node_type(option: Option) -> str:
    one = {
        "switch": "boolean",
        "choice": " | ".join(map(json.dumps, option.choices)),
        "duration": "number | string",
        "number": "number | string",
        "path": "string | URL",
        "text": "string",
    }[option.kind]
    pairs = " | Readonly<Record<string, string | undefined>>"
    return one + f" | readonly ({one})[]" * option.is_list + pairs * option.has_pairs + " | undefined"


def node(options: list[Option]) -> Iterator[str]:
    yield f"// {NOTE}\n"
    yield "export interface Option {\n  key: string;\n  kind: string;\n  isList?: boolean;\n  isAllowList?: boolean;"
    yield "  hasPairs?: boolean;\n}"
    for name, scope in (("RunPolicy", "one_shot"), ("SandboxPolicy", "long_lived")):
        chosen = [option for option in options if getattr(option, scope)]
        yield f"\nexport interface {name} {{"
        for option in chosen:
            unit = "; a number is milliseconds" * (option.kind == "duration")
            summary = option.summary.replace("*/", "*\\/")
            yield f"  /** {summary}{unit} */\n  {node_name(option)}?: {node_type(option)};"
        yield f"}}\n\nexport const {scope.upper()}: ReadonlyMap<string, Option> = new Map(["
        for option in chosen:
            row = {"key": option.key, "kind": option.kind, "isList": option.is_list}
            row |= {"isAllowList": option.is_allow_list, "hasPairs": option.has_pairs}
            yield f"  {json.dumps([node_name(option), row])},"
        yield "]);"


def main() -> None:
    language, describe = sys.argv[1:]
    rows = json.loads(subprocess.run([describe], check=True, stdout=subprocess.PIPE).stdout)
    options = [Option(**row) for row in rows if row["key"] not in LEFT_OUT]
    print("\n".join({"python": python, "node": node}[language](options)))


if __name__ == "__main__":
    main()
