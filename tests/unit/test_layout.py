"""What import-linter's contracts cannot say about the package."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

import devenv
from devenv.config import Settings

PACKAGE = Path(devenv.__file__).parent


def test_there_is_no_import_circle_not_even_for_typing():
    imports = grimp.build_graph("devenv", cache_dir=None)
    assert imports.direct_import_exists(importer="devenv.cli.options", imported="devenv.workflows.target")
    TopologicalSorter({name: imports.find_modules_directly_imported_by(name) for name in imports.modules}).prepare()


def test_no_package_holds_over_a_quarter_of_the_code():
    def lines(folder):
        return sum(len(path.read_bytes().splitlines()) for path in folder.rglob("*.py"))

    assert [folder.name for folder in PACKAGE.iterdir() if lines(folder) > lines(PACKAGE) / 4] == []


def test_every_name_read_from_a_draft_of_the_settings_exists():
    """mypy cannot tell, because the areas cannot import the class that is made of them."""
    files = [PACKAGE / "config/features.py", *PACKAGE.glob("config/areas/*.py")]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    read = {node.attr for node in nodes if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") == "s"}
    assert "working_dir" in read
    assert read <= set(Settings.model_fields)
