"""Which commands may start unconfirmed, when it was not the person who wrote them."""

from signoff.chat.context import ChatContext, Order, transcript
from signoff.graphs import registry
from signoff.state.stages import ROUTED
from signoff.teams.do.caution import places_in, to_confirm
from signoff.teams.do.message import Message


def starts_at_once(ctx: ChatContext, order: Order) -> bool:
    """Research that only reads, and a job that a model wrote from no more than the person named.

    The supervisor takes a goal for the person's own words. So a goal, too, may name no command and no new place.
    """
    project, fields, options = ctx.project, order.fields, ctx.record.options
    approves_itself = options.yes or (order.target and order.target.options.yes)
    if approves_itself or order.options or not (order.kind == "research" or (order.kind == ROUTED and options.model)):
        return False
    named = places_in([line.text for line in transcript(ctx.ledger, ctx.chat) if line.kind == "person"], project)
    goals = [fields.get("goal", ""), *fields.get("then", [])]
    return not (
        to_confirm(registry.request(order.kind), fields, project, named)
        or any(Message.read(goal, project).test_command for goal in goals)
        or not all(map(project.in_plain_sight, places_in(goals, project) - named))
    )
