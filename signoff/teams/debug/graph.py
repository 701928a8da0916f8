"""triage → specialists in parallel → hypotheses → fix, test and review → a branch for a person to approve."""

from langgraph.graph import END

from signoff.nodes.wiring import Graph, add_dispatch, team_graph
from signoff.teams.debug import nodes


def build() -> Graph:
    graph = team_graph(nodes.DebugState)
    for node in (nodes.assign, nodes.merge, nodes.hypothesise, nodes.propose_fix, nodes.propose_revert, nodes.report):
        graph.add_node(node)

    graph.add_edge("plan", "triage")
    add_dispatch(graph, "triage", then="assign")
    graph.add_edge("assign", "specialists")
    add_dispatch(graph, "specialists", then="merge")
    graph.add_conditional_edges("merge", nodes.after_merge, ["hypothesise", "propose_fix", "propose_revert", "report"])

    graph.add_edge("hypothesise", "investigate")
    add_dispatch(graph, "investigate", then="merge")

    graph.add_edge("propose_fix", "fix_test_review")
    add_dispatch(graph, "fix_test_review", then="judge")
    graph.add_node(nodes.judge)
    graph.add_conditional_edges("judge", nodes.after_fix, ["propose_fix", "propose_revert", "report"])

    graph.add_edge("propose_revert", "test_revert")
    add_dispatch(graph, "test_revert", then="report")
    graph.add_edge("report", END)
    return graph
