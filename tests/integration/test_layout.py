"""The dependency rules of docs/architecture.md."""

import ast
import graphlib
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import gmdata
import gmeval
import gmlut

ROOT = Path(__file__).parents[2]
FORBIDDEN_IMPORTS = {
    "gmdata": {"gmeval", "gmlut", "gmlut_cli", "torch", "click"},
    "gmeval": {"gmlut", "gmlut_cli", "torch", "click"},
    "gmlut": {"gmlut_cli", "click"},
}
MODULE_PATHS = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for package in FORBIDDEN_IMPORTS
    for path in (ROOT / package).rglob("*.py")
}


def list_imports(module):
    """Return the modules that `module` imports anywhere, including inside functions."""
    path = MODULE_PATHS[module]
    package = module if path.name == "__init__.py" else module.rpartition(".")[0]
    imported = set()
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            imported |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            submodules = (f"{base}.{alias.name}" for alias in node.names)
            imported |= {name if name in MODULE_PATHS else base for name in submodules}
    return imported


def list_loaded_modules(code):
    command = [sys.executable, "-c", f"import sys; {code}; print(*sys.modules)"]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split())


@pytest.mark.parametrize("package", FORBIDDEN_IMPORTS)
def test_packages_import_in_one_direction(package):
    modules = [module for module in MODULE_PATHS if module.split(".")[0] == package]
    imported = {name.split(".")[0] for module in modules for name in list_imports(module)}
    assert "numpy" in imported
    assert not imported & FORBIDDEN_IMPORTS[package]


def test_modules_have_no_import_cycles():
    graph = {module: list_imports(module) & MODULE_PATHS.keys() for module in MODULE_PATHS}
    order = list(graphlib.TopologicalSorter(graph).static_order())  # raises CycleError
    assert order.index("gmdata.errors") < order.index("gmlut.inference.predictor")


def test_help_imports_no_slow_library():
    loaded = list_loaded_modules("import gmlut_cli.data, gmlut_cli.evaluate, gmlut_cli.model")
    assert not loaded & {"numpy", "numba", "torch", "PIL", "pandas", "pydantic"}


def test_only_backends_import_torch():
    assert "torch" not in list_loaded_modules("import gmlut.ops.cpu, gmlut.inference.batch")


def test_predictor_needs_only_the_numerical_libraries():
    missing = "PIL colour imagecodecs jinja2 loky matplotlib OpenEXR psutil pydantic rawpy tifffile tqdm"
    code = f"sys.modules.update(dict.fromkeys({missing.split()})); import gmlut; gmlut.describe_models(); gmlut.load()"
    code += ".model"
    assert "gmlut.ops.nvrtc" in list_loaded_modules(code)


@pytest.mark.parametrize("package", [gmdata, gmeval, gmlut])
def test_every_export_resolves(package):
    assert package.__all__
    modules = [name for name in package.__all__ if isinstance(getattr(package, name), type(sys))]
    assert modules == (["metrics"] if package is gmlut else [])
