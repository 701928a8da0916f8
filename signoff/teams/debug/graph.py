"""triage → a failing test, if none → specialists in parallel → hypotheses → fix, test and review → a branch."""

from langgraph.graph import END

from signoff.nodes.wiring import Graph, add_phase, role, team_graph
from signoff.teams.debug import nodes
from signoff.teams.debug.investigation import SPECIALISTS


def build() -> Graph:
    graph = team_graph(nodes.DebugState)
    graph.add_edge("plan", "triage")
    add_phase(graph, "triage", None, role("triage"))
    graph.add_conditional_edges("triage", nodes.after_triage, ["reproduce", "specialists"])
    add_phase(graph, "reproduce", nodes.ask_for_a_test, role("reproducer", model=True))
    graph.add_edge("reproduce", "specialists")
    add_phase(graph, "specialists", nodes.call_specialists, *map(role, SPECIALISTS))
    graph.add_edge("specialists", "merge")
    graph.add_node(nodes.merge)
    graph.add_conditional_edges("merge", nodes.after_merge, ["investigate", "fix", "revert", "report"])

    add_phase(graph, "investigate", nodes.hypothesise, role("investigator", model=True))
    graph.add_edge("investigate", "merge")

    roles = role("fixer", model=True), role("tester", "fixer"), role("reviewer", "tester", model=True)
    add_phase(graph, "fix", nodes.propose_fix, *roles)
    graph.add_edge("fix", "judge")
    graph.add_node(nodes.judge)
    graph.add_conditional_edges("judge", nodes.after_fix, ["fix", "revert", "report"])

    add_phase(graph, "revert", nodes.propose_revert, role("reverter"), role("tester", "reverter"))
    graph.add_edge("revert", "report")
    graph.add_node(nodes.report)
    graph.add_edge("report", END)
    return graph
