"""Regenerates the reference pages for commands and for station.toml from the code.

A command is described by its docstring and its help texts. A config key is described by the
docstring below its field. The text above each page's marker line is written by hand, and is kept.
"""

import ast
import inspect
import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import typer
from msgspec import inspect as shapes
from typer.main import get_command

from surfgrade.cli import build_app
from surfgrade.daemon.config.lines import LINE_KINDS, LineConfig, config_class
from surfgrade.daemon.config.station import Config

REFERENCE = Path(__file__).parent.parent / "docs" / "reference"
MARKER = "<!-- The rest of this page is generated: python scripts/write_reference.py -->\n"
_NOT_SETTINGS = ("lines", "moved_tables", "remote")  # `keys issue` writes [remote]
_SETTINGS_HEADER = ["| key | default | allowed | meaning |", "|---|---|---|---|"]
_KIND = "The kind of line. It decides which other keys the table can have."


def generated_pages() -> dict[Path, str]:
    """The text that each generated page should have."""
    pages = {}
    for name, lines in (("commands.md", _commands()), ("configuration.md", _configuration())):
        path = REFERENCE / name
        introduction = path.read_text(encoding="utf-8").partition(MARKER)[0]
        pages[path] = introduction + MARKER + "\n" + "\n".join(lines).strip() + "\n"
    return pages


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def _commands() -> Iterator[str]:
    commands = dict(_leaf_commands(get_command(build_app())))
    yield from ("## All commands", "", "| command | what it does |", "|---|---|")
    for name, command in commands.items():
        yield _row(f"[`{name}`](#{name.replace(' ', '-')})", command.help.split("\n\n")[0])
    for name, command in commands.items():
        yield from _command_section(name, command)


def _leaf_commands(group: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, command in sorted(group.commands.items()):
        if hasattr(command, "commands"):
            yield from _leaf_commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def _command_section(name: str, command: Any) -> Iterator[str]:
    context = typer.Context(command)
    usage = ["surfgrade", name, "[OPTIONS]"]
    rows = []
    for parameter in command.params:
        if parameter.hidden:
            continue
        if not parameter.help:
            raise ValueError(f"surfgrade {name}: {parameter.opts[0]} needs a help text")
        spelling, text = parameter.get_help_record(context)
        if parameter.param_type_name == "argument":
            spelling = parameter.name.upper() + ("..." if parameter.nargs == -1 else "")
            usage.append(spelling if parameter.required else f"[{spelling}]")
            text = parameter.help
        rows.append(_row(f"`{spelling}`", text))
    yield from ("", f"## {name}", "", f"`{' '.join(usage)}`", "", inspect.cleandoc(command.help))
    if rows:
        yield from ("", "| argument or option | meaning |", "|---|---|", *rows)


def _configuration() -> Iterator[str]:
    yield from ("## Station", "", "These keys stand at the top of the file, before any table.", "")
    yield from _SETTINGS_HEADER
    tables = {}
    for field in _fields(Config):
        if table := _table_of(field):
            tables[field.name] = table
        else:
            yield _setting(Config, field, prefix="")
    for name, table in tables.items():
        yield from ("", f"## [{name}]", "", _summary(table), "", *_SETTINGS_HEADER)
        yield from _settings(table, _fields(table), prefix=f"{name}.")

    shared = _fields(LineConfig)
    yield from ("", "## Every line", "", "Every `[lines.NAME]` table can have these keys.", "")
    yield from _SETTINGS_HEADER
    yield _row("`kind`", "required", ", ".join(f"`{kind}`" for kind in LINE_KINDS), _KIND)
    yield from _settings(LineConfig, [field for field in shared if not field.required])
    shared_names = [field.name for field in shared if not field.required]
    for kind in LINE_KINDS:
        line = config_class(kind)
        yield from ("", f"## Lines of kind {kind}", "", _summary(line), "", *_SETTINGS_HEADER)
        yield from _settings(line, [f for f in _fields(line) if f.name not in shared_names])


def _fields(table: type) -> list[shapes.Field]:
    shape = shapes.type_info(table)
    assert isinstance(shape, shapes.StructType)
    return [field for field in shape.fields if field.name not in _NOT_SETTINGS]


def _alternatives(field: shapes.Field) -> tuple[shapes.Type, ...]:
    return field.type.types if isinstance(field.type, shapes.UnionType) else (field.type,)


def _table_of(field: shapes.Field) -> type | None:
    """The class of the field's own table, or None if the field is a plain key."""
    for shape in _alternatives(field):
        if isinstance(shape, shapes.StructType):
            return shape.cls
    return None


def _summary(table: type) -> str:
    return (inspect.getdoc(table) or "").split("\n\n")[0]


def _settings(table: type, fields: list[shapes.Field], prefix: str = "") -> Iterator[str]:
    for field in sorted(fields, key=lambda field: _table_of(field) is not None):
        if inner := _table_of(field):
            yield from _settings(inner, _fields(inner), f"{prefix}{field.name}.")
        else:
            yield _setting(table, field, prefix)


def _setting(table: type, field: shapes.Field, prefix: str) -> str:
    key = f"`{prefix}{field.encode_name}`"
    return _row(key, _default(field), _allowed(field), _description(table, field.name))


def _default(field: shapes.Field) -> str:
    if field.required:
        return "required"
    if field.default in (msgspec.NODEFAULT, None, ""):
        return "not set"
    return "`" + re.sub(r"^(\d+)\.0$", r"\1", json.dumps(field.default)) + "`"


def _allowed(field: shapes.Field) -> str:
    """The range of a number, or the choices for a word. Empty for any other value."""
    members = [shape for shape in _alternatives(field) if not isinstance(shape, shapes.NoneType)]
    match members:
        case [shapes.LiteralType(values=values)]:
            return ", ".join(f"`{value}`" for value in values)
        case [shapes.IntType() | shapes.FloatType() as number] if number.le is not None:
            if number.ge is not None:
                return f"{number.ge:.10g} to {number.le:.10g}"
            if number.gt is not None:
                return f"above {number.gt:.10g}, up to {number.le:.10g}"
    return ""


def _description(table: type, name: str) -> str:
    """Find the docstring below a field, in the class or in one of its bases."""
    for base in table.__mro__[: table.__mro__.index(msgspec.Struct)]:
        (definition,) = ast.parse(inspect.getsource(base)).body
        assert isinstance(definition, ast.ClassDef)
        for pair in itertools.pairwise(definition.body):
            match pair:
                case ast.AnnAssign(ast.Name(found)), ast.Expr(ast.Constant(str(text))):
                    if found == name:
                        return text
    raise ValueError(f"{table.__name__}.{name} needs a docstring on the line below it")


if __name__ == "__main__":
    for page, content in generated_pages().items():
        page.write_text(content, encoding="utf-8")
