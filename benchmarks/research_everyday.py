"""Short everyday questions, with no key, on three small documents about invented things.

    python benchmarks/research_everyday.py

Each question comes with words that its answer's passage holds, or with null if the document does not answer it. The
documents and questions are model-written and model-labelled, and many questions avoid the document's words on purpose.
"""

import json
from pathlib import Path

from signoff.tools.documents.parse import parse
from signoff.tools.retrieval.search import search

FOLDER = Path(__file__).with_name("everyday")


def main() -> None:
    present, absent = [], []
    for name, questions in json.loads((FOLDER / "questions.json").read_bytes()).items():
        document = parse((FOLDER / name).read_bytes(), name)
        for question, answer in questions.items():
            matches = search([document], question)
            if answer is None:
                absent.append(not matches.found)
            else:
                present.append(matches.found and answer in matches.passages[0].text)
    print(f"Answered by the first quote: {sum(present)}/{len(present)}")
    print(f"Rightly not found: {sum(absent)}/{len(absent)}")


if __name__ == "__main__":
    main()
