"""triage → specialists in parallel → hypotheses → fix, test and review → a branch for a person to approve."""

from langgraph.graph import END

from signoff.graphs.parts import Graph, add_dispatch, team_graph
from signoff.nodes.debug import steps


def build() -> Graph:
    graph = team_graph(steps.DebugState)
    for node in (steps.assign, steps.merge, steps.hypothesise, steps.propose_fix, steps.propose_revert, steps.report):
        graph.add_node(node)

    graph.add_edge("plan", "triage")
    add_dispatch(graph, "triage", then="assign")
    graph.add_edge("assign", "specialists")
    add_dispatch(graph, "specialists", then="merge")
    graph.add_conditional_edges("merge", steps.after_merge, ["hypothesise", "propose_fix", "propose_revert", "report"])

    graph.add_edge("hypothesise", "investigate")
    add_dispatch(graph, "investigate", then="merge")

    graph.add_edge("propose_fix", "fix_test_review")
    add_dispatch(graph, "fix_test_review", then="judge")
    graph.add_node(steps.judge)
    graph.add_conditional_edges("judge", steps.after_fix, ["propose_fix", "propose_revert", "report"])

    graph.add_edge("propose_revert", "test_revert")
    add_dispatch(graph, "test_revert", then="report")
    graph.add_edge("report", END)
    return graph
