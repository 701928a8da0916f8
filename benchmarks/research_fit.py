"""Fit the verdict of keyless research, and report its figures on documents that were left out of the fit.

    python benchmarks/research_fit.py DATA --cache FOLDER [--licences /usr/share/common-licenses] [--write]

DATA holds a folder for each public set, with `gold.json` and its documents. The model-labelled questions in
`everyday/` are added: `questions.json` on the small documents beside it, and `public.json` on DATA's documents and on
licence texts. There a passage answers if it matches `answer`, and a document is silent if not even `doubt` matches.
Parsed text and the models' outputs are kept in the cache folder, so only the first run is slow (about 8 CPU minutes).
"""

import argparse
import dbm.dumb
import json
import re
import shelve
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from zlib import crc32

import numpy as np

from signoff.state.documents import Document
from signoff.tools.documents.parse import parse
from signoff.tools.retrieval import encoder, search, verdict
from signoff.tools.retrieval.question import Question
from signoff.tools.retrieval.signals import Models
from signoff.tools.retrieval.terms import languages

EVERYDAY = Path(__file__).with_name("everyday")
FOLDS = 5
RIDGE = 0.25


@dataclass
class Case:
    group: str
    path: Path
    question: str
    is_hit: Callable | None
    """Of a passage. None where the document does not answer."""
    subject: str = ""
    inquiry: object = None
    hits: dict = field(default_factory=dict)
    """For each candidate, by its position."""

    @property
    def fold(self):
        """A company's filings stay together."""
        names = ["wiki-1", "wiki-2", "wiki-3", "wiki-4"]
        name = self.path.stem.split("_")[0].upper()
        return names.index(self.path.stem) if self.path.stem in names else crc32(name.encode()) % FOLDS


def gold_hit(cell, document):
    def is_hit(passage):
        if "pages" in cell:
            return passage.page in cell["pages"]
        quote, spans = (
            "".join(passage.text.split()),
            [[len("".join(text[:at].split())) for at in span] for span in cell["spans"]],
        )
        places = [match.span() for match in re.finditer(re.escape(quote), "".join(text.split()))]
        return any(
            min(end, b) - max(start, a) >= max(1, min((b - a) / 2, 100)) for start, end in places for a, b in spans
        )

    text = "" if "pages" in cell else document.read_bytes().decode()
    return is_hit if cell["status"] == "found" else None


def matching(pattern):
    return lambda passage: bool(re.search(pattern, " ".join(passage.text.split()), re.IGNORECASE))


def cases(data, licences, read):
    public = json.loads((EVERYDAY / "public.json").read_bytes())
    for gold in sorted(data.glob("*/gold.json")):
        for number, cell in enumerate(json.loads(gold.read_bytes())["cells"]):
            path, name = gold.parent / cell["source"], gold.parent.name
            yield Case(name, path, cell["question"], gold_hit(cell, path), cell["subject"])
            if translated := public["translated"].get(name, {}).get(str(number)):
                yield Case("translated", path, translated, gold_hit(cell, path))
    for name, questions in json.loads((EVERYDAY / "questions.json").read_bytes()).items():
        for question, answer in questions.items():
            yield Case("everyday", EVERYDAY / name, question, answer and matching(re.escape(answer)))
    for rule in public["patterns"]:
        folder, _, pattern = rule["files"].partition("/")
        paths = licences.glob(pattern) if folder == "licences" else data.glob(rule["files"])
        taken = 0
        for path in sorted(
            {path.resolve() for path in paths}, key=lambda path: crc32(f"{path.name}{rule['answer']}".encode())
        ):
            text = " ".join(read(path).text.split())
            is_there = re.search(rule["answer"], text, re.IGNORECASE)
            if is_there or not re.search(rule["doubt"], text, re.IGNORECASE):
                question = rule["questions"][taken % len(rule["questions"])]
                yield Case(f"short: {folder}", path, question, is_there and matching(rule["answer"]), path.stem)
                if (taken := taken + 1) == rule["take"]:
                    break


def remember_outputs(store):
    run = encoder.Encoder._run

    encoder.THREADS = 1  # the store is not made for more

    def remembered(self, *texts):
        if (key := repr((Path(self._session._model_path).stat().st_size, texts))) not in store:
            store[key] = run(self, *texts)
        return store[key]

    encoder.Encoder._run = remembered


def descend(gradient, size, free):
    """Gradient descent with momentum and a ridge. More of a signal is never worse, so weights stay positive."""
    weights, step = np.zeros(size), np.zeros(size)
    for _ in range(600):
        step = 0.95 * step - gradient(weights)
        weights = weights + step
        weights[free:] = weights[free:].clip(min=0)
    return weights


def logistic(rows, labels):
    names = sorted(rows[0])
    table = np.array([[row[name] for name in names] for row in rows])
    mean = table.mean(axis=0)
    x, y = np.c_[np.ones(len(rows)), table - mean], np.array(labels, float)
    ridge = RIDGE * np.r_[0, np.ones(len(names))]
    w = descend(lambda w: (x.T @ (1 / (1 + np.exp(-x @ w)) - y) + ridge * w) / len(y), len(names) + 1, 1)
    return rounded(["bias", *names], [w[0] - w[1:] @ mean, *w[1:]])


def ranker(taught):
    """Weights under which each hit outscores each miss of its own case."""
    names = sorted(taught[0].inquiry.candidates[0].signals)
    gaps, shares = [], []
    for case in taught:
        found = case.inquiry.candidates
        pairs = [(a, b) for a in found for b in found if case.hits[a.position] and not case.hits[b.position]]
        gaps += [[a.signals[name] - b.signals[name] for name in names] for a, b in pairs]
        shares += [3 / len(pairs) for _ in pairs]
    x, share = np.array(gaps), np.array(shares)
    return rounded(
        names, descend(lambda w: (RIDGE * w - x.T @ (share / (1 + np.exp(x @ w)))) / share.sum(), len(names), 0)
    )


def rounded(names, weights):
    return {name: round(float(weight), 2) for name, weight in zip(names, weights, strict=True) if abs(weight) >= 0.01}


def fit(cases, mode):
    """Questions and claims share one ranker, since they have the same signals."""
    kin = ("question", "claim") if mode in ("question", "claim") else (mode,)
    cases = [case for case in cases if case.inquiry.candidates and not case.inquiry.is_settled]
    rank = ranker([case for case in cases if case.inquiry.mode in kin])
    own, judge = [case for case in cases if case.inquiry.mode == mode], verdict.Verdict(rank, {}, {})
    tops = [(case, *judge.ranked(case.inquiry.candidates)) for case in own]
    tops = [(judge.against_rivals(top, rest), case.hits[top.position]) for case, top, *rest in tops if top.can_answer]
    rows, right = zip(*tops, strict=True)
    answers = logistic(rows, right)
    best, absent = [verdict.strongest(case.inquiry.candidates) for case in own], [not case.is_hit for case in own]
    present = logistic(best, [not each for each in absent])
    return verdict.Verdict(rank, answers, present)


def outcome(case, judge):
    matches = search.decide([(case.inquiry, judge)], 3)
    hits = [bool(case.is_hit and matches.status != "not_found" and case.is_hit(each)) for each in matches.passages]
    return case, matches, hits[:3]


def figures(outcomes):
    def share(flags):
        return f"{sum(flags) / len(flags):.2f} of {len(flags)}" if flags else None

    return {
        "found_precision": share([hits[0] for _, matches, hits in outcomes if matches.status == "found"]),
        "not_found_precision": share(
            [not case.is_hit for case, matches, _ in outcomes if matches.status == "not_found"]
        ),
        "decided": share([matches.status != "unsure" for _, matches, _ in outcomes]),
        "hit_at_3": share([any(hits) for case, _, hits in outcomes if case.is_hit]),
    }


def prepare(options, with_models):
    @cache
    def read(path):
        stored = options.cache / f"{path.name}.json"
        if path.suffix == ".pdf" and not stored.exists():
            stored.write_text(parse(path.read_bytes(), path.name).model_dump_json(), "utf-8")
        name = path.name if path.suffix in (".md", ".txt") else f"{path.name}.txt"
        return (
            Document.model_validate_json(stored.read_bytes())
            if path.suffix == ".pdf"
            else parse(path.read_bytes(), name)
        )

    ready = []
    for case in cases(options.data, options.licences, read):
        question, document = Question(case.question, case.subject), read(case.path)
        same = question.language in languages(document.text)
        if not (same or with_models):
            continue
        models = Models.load(question, same) if with_models else Models("words")
        case.inquiry = search.inquire([document], question, models, options.cache, 3)
        case.group += "" if same or case.group == "translated" else ", across"
        for each in case.inquiry.candidates:
            case.hits[each.position] = bool(case.is_hit and case.is_hit(search.quote(case.inquiry.corpus, each, [])))
        ready.append(case)
    return ready


def cross_validate(ready):
    outcomes = []
    for mode in sorted({case.inquiry.mode for case in ready}):
        for fold in range(FOLDS):
            judge = fit([case for case in ready if case.fold != fold], mode)
            outcomes += [outcome(case, judge) for case in ready if (case.fold, case.inquiry.mode) == (fold, mode)]
    return outcomes


def report(outcomes):
    groups = defaultdict(list)
    for each in outcomes:
        groups[each[0].group].append(each)
    for group, own in sorted(groups.items()):
        print(f"{group:22}", json.dumps(figures(own)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--cache", type=Path, required=True)
    parser.add_argument("--licences", type=Path, default=Path("/usr/share/common-licenses"))
    parser.add_argument("--write", action="store_true", help="fit on every document, and replace verdict.json")
    options, fitted = parser.parse_args(), {}
    options.cache.mkdir(parents=True, exist_ok=True)
    with shelve.Shelf(dbm.dumb.open(options.cache / "outputs")) as store:
        remember_outputs(store)
        for with_models in (True, False):
            ready = prepare(options, with_models)
            print("With the local models" if with_models else "By words alone")
            report(cross_validate(ready))
            fitted |= {mode: fit(ready, mode)._asdict() for mode in sorted({case.inquiry.mode for case in ready})}
    if options.write:
        verdict.WEIGHTS.write_text(json.dumps(fitted, indent=1) + "\n")


if __name__ == "__main__":
    main()
