name: refund
description: A deepagents agent works out a refund, and a create_agent agent pays it once a person agrees.
inputs:
  order: A-17
agents:
  analyst: {graph: "agents.py:analyst"}
  cashier: {graph: "agents.py:cashier"}
tasks:
  analyse: {agent: analyst, goal: "A customer complains about order {{ inputs.order }}."}
  pay: {agent: cashier, needs: [analyse], goal: "Settle order {{ inputs.order }}."}
