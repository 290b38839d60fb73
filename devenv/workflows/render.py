"""`render`: the lab's files, written to another folder than its own."""

from dataclasses import replace
from pathlib import Path

from devenv.backends.files import File
from devenv.components.enrollment import manifests
from devenv.core import Assembly
from devenv.workflows import load
from devenv.workflows.convergence import Convergence
from devenv.workflows.target import Target


def render(target: Target, folder: Path) -> list[Path]:
    assembly, resolved = load.wanted(target)
    target.reporter.warn(Convergence(assembly, resolved).notices)
    files = files_of(assembly, folder)
    for file in files:
        file.write()
    return [file.path for file in files]


def files_of(assembly: Assembly, folder: Path) -> list[File]:
    files = [*manifests.files(assembly.lab), *(file for part in assembly.parts for file in part.files())]
    return [replace(file, path=folder / file.path.relative_to(assembly.layout.root)) for file in files]
