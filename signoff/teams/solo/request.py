"""What the one agent is asked."""

from signoff.state.request import TeamRequest


class Request(TeamRequest):
    goal: str
    sources: list[str] = []
    """The files, folders and pages to answer from, if there is no `repo`."""
    repo: str | None = None
    commit: str = ""
    test: str | None = None
    folder: str = ""
    timeout: float = 300
    worker: str | None = None
