"""Parallel code changes: plan, work, integrate, review, and round again until nothing is sent back."""

from langgraph.graph import END

from signoff.nodes.wiring import Graph, add_dispatch, add_phase, role, team_graph
from signoff.teams.change import nodes


def build() -> Graph:
    graph = team_graph(nodes.ChangeState)
    graph.add_edge("plan", "explore")
    add_dispatch(graph, "explore", role("planner", model=True), then="open_queue")
    graph.add_node(nodes.open_queue)
    graph.add_edge("open_queue", "work")

    add_phase(graph, "work", nodes.assign, role("coder", model=True))
    graph.add_edge("work", "integrate")
    add_phase(graph, "integrate", nodes.enqueue, role("integrator"))
    graph.add_edge("integrate", "merge")
    graph.add_node(nodes.merge)

    add_phase(graph, "review", nodes.brief, role("reviewer", model=True))
    graph.add_edge("review", "apply_review")
    graph.add_node(nodes.apply_review)

    graph.add_node(nodes.apply_feedback)
    graph.add_node(nodes.deliver)
    for node in ("merge", "apply_review", "apply_feedback"):
        graph.add_conditional_edges(node, nodes.onward, ["work", "review", "apply_feedback", "deliver"])
    graph.add_edge("deliver", END)
    return graph
