"""The command that reproduces a report, rebuilt from the parsed options."""

import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import PurePath
from subprocess import list2cmdline
from typing import Any


def changed(options: Any) -> dict[str, Any]:
    """The fields of a group of options that differ from their defaults."""
    defaults = asdict(type(options)())
    return {name: value for name, value in asdict(options).items() if value != defaults[name]}


def command_line(file: str, options: Mapping[str, Any], command: str = "estimate") -> str:
    """It names no folder, and no output of the user's, so equal work gives an equal report."""
    name = PurePath(file).name
    words = ["estimand", command, f"./{name}" if name.startswith("-") and file != "-" else name]
    for key, given in options.items():
        option = f"--{key.replace('_', '-')}"
        given = PurePath(given).name if key == "background" else given
        for value in given if isinstance(given, list) else [given]:
            if value is None or isinstance(value, bool):
                words += {True: [option], False: [f"--no-{option[2:]}"], None: []}[value]
                continue
            text = repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
            words += [f"{option}={text}"] if text.startswith("-") else [option, text]
    return " ".join(quoted(word, os.name) for word in [*words, "--report", "report.html"])


def quoted(word: str, system: str) -> str:
    """For any shell where that can be done, and otherwise for that of the system, as `os.name`."""
    if re.fullmatch(r"[\w+=:./-]+", word, re.ASCII):
        return word
    if not re.search(r'["$`\\!]|%.*%' if system != "nt" else r'["!%]|\\$', word):
        return f'"{word}"'
    if system != "nt":
        return shlex.quote(word)
    # cmd.exe takes the carets out, and the program then splits what is left.
    return re.sub(r'([()%!^"<>&|])', r"^\1", list2cmdline([word]))
