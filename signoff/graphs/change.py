"""Parallel code changes: plan, work, integrate, review, and round again until nothing is sent back."""

from langgraph.graph import END

from signoff.graphs.parts import Graph, add_dispatch, team_graph
from signoff.nodes.change import steps


def build() -> Graph:
    graph = team_graph(steps.ChangeState)
    graph.add_edge("plan", "explore")
    add_dispatch(graph, "explore", then="open_queue")
    graph.add_node(steps.open_queue)
    graph.add_edge("open_queue", "assign")

    graph.add_node(steps.assign)
    graph.add_edge("assign", "work")
    add_dispatch(graph, "work", then="enqueue")

    graph.add_node(steps.enqueue)
    graph.add_edge("enqueue", "integrate")
    add_dispatch(graph, "integrate", then="merge")
    graph.add_node(steps.merge)

    graph.add_node(steps.brief)
    graph.add_edge("brief", "review")
    add_dispatch(graph, "review", then="weigh")
    graph.add_node(steps.weigh)

    graph.add_node(steps.hear)
    graph.add_node(steps.deliver)
    for node in ("merge", "weigh", "hear"):
        graph.add_conditional_edges(node, steps.onward, ["assign", "brief", "hear", "deliver"])
    graph.add_edge("deliver", END)
    return graph
