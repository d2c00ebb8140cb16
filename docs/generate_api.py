"""Print the API reference, docs/api.md, from the signatures and docstrings of the exported names."""

import ast
import importlib
import inspect
import re
import textwrap
from collections.abc import Iterator

PACKAGES = ("gmdata", "gmeval", "gmlut")
# Public names that a package does not export: those of its subpackages, and classes that users receive or subclass
EXTRA_NAMES = {
    "gmdata": ["gmdata.dataset.builder.BuildResult", "gmdata.dataset.reader.StoredPair"],
    "gmeval": [
        "gmeval.leaderboards.table.Leaderboard",
        "gmeval.metrics.Metric",
        "gmeval.metrics.comparison.Comparison",
    ],
    "gmlut": [
        "gmlut.metrics.compute_scores",
        "gmlut.data.datasets.PairItem",
        "gmlut.inference.batch.Predictions",
        "gmlut.training.run_directory.Run",
        *(f"gmlut.models.base.{name}" for name in ("Model", "TableModel", "View", "Output")),
    ],
}
INTRODUCTION = """# API reference

`make docs` generates this page from the docstrings. [Formats](formats.md#conventions) defines the units.
"""


def format_docstring(docstring: str) -> str:
    """Convert a Google-style docstring to Markdown."""
    description, *sections = re.split(r"^(Args|Attributes|Returns|Yields|Raises|Example):\n", docstring, flags=re.M)
    parts = [description.strip()]
    for title, indented in zip(sections[::2], sections[1::2], strict=True):
        body = textwrap.dedent(indented).strip()
        if title == "Example":
            body = f"```pycon\n{body}\n```"
        elif title not in ("Returns", "Yields"):
            body = re.sub(r"^([*\w]+):", r"- `\1`:", body, flags=re.M)
        parts.append(f"**{title}**\n\n{body}")
    return "\n\n".join(parts)


def format_definition(name: str, node: ast.AST, level: int) -> Iterator[str]:
    """Yield the Markdown paragraphs for a function, or for a class and its public methods."""
    if not isinstance(node, ast.FunctionDef | ast.ClassDef) or not (docstring := ast.get_docstring(node)):
        return
    yield f"{'#' * level} `{name}`"
    if isinstance(node, ast.FunctionDef):
        parameters = re.sub(r"^(self|cls)(, )?", "", ast.unparse(node.args))
        is_property = any("property" in ast.unparse(decorator) for decorator in node.decorator_list)
        signature = node.name if is_property else f"{node.name}({parameters})"
        yield f"`{signature} -> {ast.unparse(node.returns) if node.returns else 'None'}`"
    yield format_docstring(docstring)
    for member in node.body if isinstance(node, ast.ClassDef) else []:
        if isinstance(member, ast.FunctionDef) and not member.name.startswith("_"):
            yield from format_definition(f"{node.name}.{member.name}", member, level + 1)


def generate_reference() -> str:
    """Return the whole page."""
    paragraphs = [INTRODUCTION.strip()]
    for package_name in PACKAGES:
        package = importlib.import_module(package_name)
        paragraphs += [f"## {package_name}", inspect.getdoc(package)]
        for name in [
            *(f"{package_name}.{export}" for export in package.__all__),
            *EXTRA_NAMES[package_name],
        ]:
            module, _, attribute = name.rpartition(".")
            value = getattr(importlib.import_module(module), attribute)
            if callable(value):
                paragraphs += format_definition(name, ast.parse(inspect.getsource(value)).body[0], 3)
    return "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    print(generate_reference(), end="")
