"""How far the person who starts a run widens its sandbox."""

from typing import Annotated

from pydantic import StringConstraints

from signoff.state.contract import Contract


class SandboxOptions(Contract):
    """Named as the flags are. Only a person sets them: never a model, a team file or a remote caller."""

    allow_write: list[str] = []
    """Absolute paths."""
    allow_network: bool = False
    pass_env: list[Annotated[str, StringConstraints(pattern=r"^[^=\s]+$")]] = []
    """Names. Their values are never stored."""
    no_sandbox: bool = False

    def sandbox_notes(self) -> list[str]:
        """For whoever approves the run's result."""
        if self.no_sandbox:
            return ["No sandbox (--no-sandbox): code that agents wrote runs with your own rights."]
        flags = [f"--allow-write {folder}" for folder in self.allow_write]
        flags += ["--allow-network"] * self.allow_network + [f"--pass-env {name}" for name in self.pass_env]
        return [f"The sandbox was widened: {' '.join(flags)}"] if flags else []
