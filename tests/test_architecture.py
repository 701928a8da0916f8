"""The architecture page shows the compiled graphs. To redraw them, run this file."""

from graphlib import TopologicalSorter
from pathlib import Path

import grimp

from signoff.chat import graph as chat
from signoff.graphs import registry, supervisor
from signoff.nodes.wiring import expanded

PAGE = Path(__file__).parents[1] / "docs" / "architecture.md"
MARK = "<!-- graphs -->\n"


def diagram(name, graph):
    compiled = graph.compile()
    edges = sorted(compiled.get_graph().edges, key=lambda edge: (edge.source != "__start__", edge[:2]))
    names = {"__start__": "START((start))", "__end__": "END((end))"}
    lines = [f"  {names.get(a, a)} {'-.->' if chosen else '-->'} {names.get(b, b)}" for a, b, _, chosen in edges]
    for phase, inner in compiled.get_subgraphs():
        if inner.name == "tasks":
            lines.append(f'  {phase}["{phase}<br><i>{", ".join(inner.builder.nodes)}</i>"]')
    return "\n".join([f"\n### {name}\n\n```mermaid\nflowchart LR", *lines, "```\n"])


def drawn():
    with expanded(registry):
        teams = {kind: registry.graph(kind) for kind in registry.TEAMS if kind != registry.ROUTED}
    graphs = {"supervisor": supervisor.build(), **teams, "chat": chat.build()}
    text = PAGE.read_text(encoding="utf-8").partition(MARK)[0]
    return text + MARK + "".join(diagram(name, graph) for name, graph in graphs.items())


def test_no_modules_import_each_other_in_a_circle():
    imports = grimp.build_graph("signoff", cache_dir=None)  # late imports and those for types count too
    TopologicalSorter(
        {module: imports.find_modules_directly_imported_by(module) for module in imports.modules}
    ).prepare()


def test_the_diagrams_are_current():
    assert PAGE.read_text(encoding="utf-8") == drawn()


if __name__ == "__main__":
    PAGE.write_text(drawn(), encoding="utf-8")
