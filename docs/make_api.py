"""Writes docs/reference/api.md from the signatures and docstrings of the public names."""

import ast
import importlib
import inspect
import pathlib
import re
import textwrap
from collections.abc import Iterator
from typing import Any

import rlf_jax

PAGE = pathlib.Path(__file__).parent / "reference" / "api.md"
MODULES = [
    *("data", "config", "groups", "flow", "losses", "pose"),
    *("training", "networks", "symmetry", "rivals"),
]
# What public functions return, or hold, under no public name of its own.
RETURNED = [
    "flow.corrector.Corrector",
    "evaluation.any_data.Scores",
    "steering.autoencoder_kl.AutoencoderKL",
]


def page() -> str:
    parts = ["# API reference", "`python docs/make_api.py` writes this page from the docstrings."]
    for module in [rlf_jax, *(importlib.import_module(f"rlf_jax.{name}") for name in MODULES)]:
        parts += [f"## {module.__name__}", prose(inspect.getdoc(module))]
        for name, value in members(module):
            parts += entry(name, value)
    parts.append("## Returned types")
    for path in RETURNED:
        home, _, name = path.rpartition(".")
        parts += entry(name, getattr(importlib.import_module(f"rlf_jax.{home}"), name))
    return "\n\n".join(filter(None, parts)) + "\n"


def members(module: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    own = [k for k, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__]
    for name in getattr(module, "__all__", [name for name in own if not name.startswith("_")]):
        value = getattr(module, name)
        if not inspect.ismodule(value):
            yield prefix + name, value
        elif value.__name__.removeprefix("rlf_jax.") not in MODULES:
            yield from members(value, f"{name}.")


def entry(name: str, value: Any) -> Iterator[str]:
    if not getattr(value, "__module__", "").startswith("rlf_jax"):
        return
    node: Any = ast.parse(textwrap.dedent(inspect.getsource(inspect.unwrap(value)))).body[0]
    yield from (f"### {name}", f"```py\n{signature(node)}\n```", prose(ast.get_docstring(node)))
    if isinstance(node, ast.ClassDef):
        methods = [x for x in node.body if isinstance(x, ast.FunctionDef) and x.name[0] != "_"]
        rows = [method_row(method) for method in methods if ast.get_docstring(method)]
        yield "\n".join(rows)


def signature(node: ast.FunctionDef | ast.ClassDef) -> str:
    if isinstance(node, ast.FunctionDef):
        head, items = f"{node.name}(", re.split(r", (?=[\w*]+(?::|, |$))", ast.unparse(node.args))
        tail = f") -> {ast.unparse(node.returns)}" if node.returns else ")"
        line = head + ", ".join(items) + tail
        return (
            line if len(line) <= 96 else ",\n    ".join(items).join([head + "\n    ", "\n" + tail])
        )
    bases = ", ".join(map(ast.unparse, node.bases))
    fields = [x for x in node.body if isinstance(x, ast.AnnAssign)]
    lines = [re.sub(r" = flax.struct.field.*", "", ast.unparse(field)) for field in fields]
    return "\n    ".join([f"class {node.name}" + f"({bases})" * bool(bases), *lines])


def method_row(node: ast.FunctionDef) -> str:
    is_property = any(ast.unparse(x).endswith("property") for x in node.decorator_list)
    names = [argument.arg for argument in (*node.args.args[1:], *node.args.kwonlyargs)]
    call = node.name if is_property else f"{node.name}({', '.join(names)})"
    return f"- `{call}`: {' '.join(str(ast.get_docstring(node)).partition('>>>')[0].split())}"


def prose(docstring: str | None) -> str:
    """Google-style sections become lists, and doctests become code."""
    paragraphs = []
    for paragraph in (docstring or "").split("\n\n"):
        heading, _, body = paragraph.partition("\n")
        if heading.startswith(">>>"):
            paragraphs.append(f"```pycon\n{paragraph}\n```")
        elif re.fullmatch(r"\w+:", heading):
            items = re.sub(r"^(\w+):", r"- `\1`:", textwrap.dedent(body), flags=re.MULTILINE)
            paragraphs.append(f"{heading}\n\n{items}")
        else:
            paragraphs.append(paragraph)
    return "\n\n".join(paragraphs)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
