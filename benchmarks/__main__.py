"""The benchmarks, one after the other. It takes about a quarter of an hour, and wants an idle machine.

    python -m benchmarks [DATA]

DATA holds the public sets that the manual names: `research/` and `cases/`. Without it, their benchmarks are left out.
The debug team's are left out too, as they download and test other packages: docs/performance.md has their commands.
"""

import subprocess
import sys
from pathlib import Path

ALONE = [
    "startup",
    "chat_prompt",
    "runtime",
    "long_agent",
    "coder_prompts",
    "inbox",
    "change_queue",
    "sandbox",
    "logs",
    "machines",
]
WITH_DATA = {"research_quality": "research", "research_speed": "research/financebench", "cases": "cases"}

commands = [[name] for name in ALONE]
commands += [[name, str(Path(data, part).absolute())] for data in sys.argv[1:2] for name, part in WITH_DATA.items()]
missed = []
for name, *arguments in commands:
    print(f"\n== {name}", flush=True)
    if subprocess.run(
        [sys.executable, "-m", f"benchmarks.{name}", *arguments], cwd=Path(__file__).parents[1]
    ).returncode:
        missed.append(name)
sys.exit(f"\nA target was missed in: {', '.join(missed)}" if missed else 0)
