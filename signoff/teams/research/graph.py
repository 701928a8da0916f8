"""Research: read the sources, fill each cell, reopen the gaps, and write once."""

from langgraph.graph import END

from signoff.nodes.dispatch import has_work
from signoff.nodes.wiring import Graph, add_dispatch, add_phase, role, team_graph
from signoff.teams.research import nodes


def build() -> Graph:
    graph = team_graph()
    graph.add_edge("plan", "gather")
    add_dispatch(graph, "gather", role("librarian"), role("planner", "librarian", model=True), then="assign")
    graph.add_node(nodes.assign)
    graph.add_conditional_edges("assign", has_work, {True: "read", False: "write"})
    add_dispatch(graph, "read", role("reader", model=True), then="assign")  # one task reads and fact-checks a cell
    add_phase(graph, "write", nodes.brief_writer, role("writer", model=True))
    graph.add_edge("write", "report")
    graph.add_node(nodes.report)
    graph.add_edge("report", END)
    return graph
