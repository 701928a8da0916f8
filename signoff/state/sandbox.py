"""How far the person who starts a run widens its sandbox."""

from signoff.state.contract import Contract
from signoff.state.errors import BadInput


class NoSandbox(BadInput):
    """This system cannot confine a command."""

    def __init__(self, cause: str) -> None:
        self.reason = f"Code that an agent wrote runs in a sandbox, and this system offers none: {cause}."
        super().__init__(f"{self.reason} To run that code with your own rights, add --no-sandbox.")


class SandboxOptions(Contract):
    """Named as the flags are. Only a person sets them: never a model, a team file or a remote caller."""

    allow_write: list[str] = []
    """Absolute paths."""
    allow_network: bool = False
    pass_env: list[str] = []
    """Names. Their values are never stored."""
    no_sandbox: bool = False

    def sandbox_notes(self) -> list[str]:
        """For whoever approves the run's result."""
        if self.no_sandbox:
            return ["No sandbox (--no-sandbox): code that agents wrote runs with your own rights."]
        flags = [f"--allow-write {folder}" for folder in self.allow_write]
        flags += ["--allow-network"] * self.allow_network + [f"--pass-env {name}" for name in self.pass_env]
        return [f"The sandbox was widened: {' '.join(flags)}"] if flags else []
