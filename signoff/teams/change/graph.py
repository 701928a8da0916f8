"""Parallel code changes: plan, work, integrate, review, and round again until nothing is sent back."""

from langgraph.graph import END

from signoff.nodes.wiring import Graph, add_dispatch, team_graph
from signoff.teams.change import nodes


def build() -> Graph:
    graph = team_graph(nodes.ChangeState)
    graph.add_edge("plan", "explore")
    add_dispatch(graph, "explore", then="open_queue")
    graph.add_node(nodes.open_queue)
    graph.add_edge("open_queue", "assign")

    graph.add_node(nodes.assign)
    graph.add_edge("assign", "work")
    add_dispatch(graph, "work", then="enqueue")

    graph.add_node(nodes.enqueue)
    graph.add_edge("enqueue", "integrate")
    add_dispatch(graph, "integrate", then="merge")
    graph.add_node(nodes.merge)

    graph.add_node(nodes.brief)
    graph.add_edge("brief", "review")
    add_dispatch(graph, "review", then="apply_review")
    graph.add_node(nodes.apply_review)

    graph.add_node(nodes.apply_feedback)
    graph.add_node(nodes.deliver)
    for node in ("merge", "apply_review", "apply_feedback"):
        graph.add_conditional_edges(node, nodes.onward, ["assign", "brief", "apply_feedback", "deliver"])
    graph.add_edge("deliver", END)
    return graph
