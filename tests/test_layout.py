import ast
import inspect
import re
import subprocess
import sys
from graphlib import TopologicalSorter

import tidings
from tidings.files import BUNDLE, PACKAGE


def imports():
    """For each module, the library's modules that it imports anywhere, even within a function."""
    paths = {".".join(path.relative_to(PACKAGE).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    modules = {name.removesuffix(".__init__"): path for name, path in paths.items() if name != "__init__"}
    found = {}
    for module, path in modules.items():
        names = set()
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom):
                assert not node.level, f"{module} has a relative import"
                names |= {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
            elif isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
        found[module] = {name.removeprefix("tidings.") for name in names if name.startswith("tidings.")} & set(modules)
    return found


def test_imports_point_one_way_in_the_order_that_the_manual_gives():
    table = (BUNDLE / "docs/library.md").read_text().partition("## The code")[2].partition("\n## ")[0]
    rows = [re.findall(r"`(\w+)`", cell) for cell in re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)]
    level = {package: index for index, packages in enumerate(rows) for package in packages}
    graph = imports()
    TopologicalSorter(graph).prepare()  # raises on a cycle among modules
    for module, others in graph.items():
        ours = module.partition(".")[0].replace("__main__", "cli")
        for theirs in {other.partition(".")[0] for other in others} - {ours}:
            assert level[theirs] < level[ours] or level[theirs] == level[ours] == 0, f"{module} imports {theirs}"


def test_public_names_are_at_the_top_and_documented():
    assert len(tidings.__all__) > 10
    for name in tidings.__all__:
        thing = getattr(tidings, name)
        assert thing.__name__ == name
        assert "\n" in inspect.getdoc(thing) if inspect.isfunction(thing) else thing.__doc__, name


def test_the_command_starts_without_the_slow_libraries():
    code = "import sys, tidings.cli.main; print(*sorted({'bilby', 'numba', 'lal', 'astropy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "\n"
