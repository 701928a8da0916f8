"""A chat. Each message is one pass through this graph, on a thread that holds the ids of the runs that it started."""

from typing import Any

from langgraph.graph import END, START, StateGraph

from signoff.chat.context import ChatContext
from signoff.chat.rules import route
from signoff.chat.speak import remember, speak
from signoff.chat.state import ChatState
from signoff.chat.turn import confirm, follow, launch, listen, next_step, vet


def build() -> StateGraph[Any, ChatContext, Any, Any]:
    graph: StateGraph[Any, ChatContext, Any, Any] = StateGraph(ChatState, ChatContext)
    for node in (listen, speak, route, vet, confirm, launch, follow, remember):
        graph.add_node(node)

    graph.add_edge(START, "listen")
    graph.add_conditional_edges("listen", next_step, ["speak", "route", "vet", "remember"])
    graph.add_conditional_edges("speak", next_step, ["speak", "vet", "remember"])
    graph.add_conditional_edges("route", next_step, ["vet", "remember"])
    graph.add_conditional_edges("vet", next_step, ["confirm", "launch", "speak", "remember"])
    graph.add_conditional_edges("confirm", next_step, ["launch", "vet", "listen", "remember"])
    graph.add_conditional_edges("launch", next_step, ["follow", "speak", "remember"])
    graph.add_conditional_edges("follow", next_step, ["speak", "remember"])
    graph.add_edge("remember", END)
    return graph
