"""Two agents that know nothing of signoff. Each also runs alone, with `invoke`."""

import os

from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware

MODEL = os.environ.get("AGENT_MODEL", "openai:gpt-4.1")
ORDERS = {"A-17": "Two desk lamps, 80 dollars each. One arrived broken, and a photo shows it."}


def look_up_order(order: str) -> str:
    """What was ordered, and what support has noted about it."""
    return ORDERS.get(order, "There is no such order.")


def refund(order: str, dollars: int) -> str:
    """Pay money back to the customer."""
    return f"Refunded {dollars} dollars for {order}."


analyst = create_deep_agent(
    MODEL, tools=[look_up_order], system_prompt="Find out what the customer is owed, and say why."
)
cashier = create_agent(
    MODEL,
    tools=[refund],
    system_prompt="Refund what the analysis says is owed, and confirm it in one sentence.",
    middleware=[HumanInTheLoopMiddleware({"refund": True})],
)
