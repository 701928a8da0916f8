"""The schema, as ordered steps. A released step never changes: add one."""

from signoff.ledger.database import Database
from signoff.state.errors import BadInput

STEPS = [
    """
    CREATE TABLE runs (
        id TEXT PRIMARY KEY, key TEXT UNIQUE, kind TEXT NOT NULL, team TEXT NOT NULL, title TEXT NOT NULL,
        status TEXT NOT NULL DEFAULT 'running', revision INTEGER NOT NULL DEFAULT 1, graph_version INTEGER NOT NULL,
        generation INTEGER NOT NULL DEFAULT 1, request TEXT NOT NULL, delivery TEXT, options TEXT NOT NULL,
        keeps_reserve INTEGER NOT NULL DEFAULT 0, signals INTEGER NOT NULL DEFAULT 1, seen INTEGER NOT NULL DEFAULT 0,
        seconds DOUBLE PRECISION NOT NULL DEFAULT 0, expires DOUBLE PRECISION, error TEXT NOT NULL DEFAULT '',
        parent TEXT, chat TEXT, created DOUBLE PRECISION NOT NULL, updated DOUBLE PRECISION NOT NULL,
        host TEXT NOT NULL DEFAULT '', home TEXT NOT NULL DEFAULT '', stopped INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE tasks (
        seq {serial}, run TEXT NOT NULL, id TEXT NOT NULL, parent TEXT, task TEXT NOT NULL,
        planned INTEGER NOT NULL DEFAULT 1, status TEXT NOT NULL DEFAULT 'pending', agent TEXT NOT NULL,
        attempts INTEGER NOT NULL DEFAULT 0, failures INTEGER NOT NULL DEFAULT 0, epoch INTEGER NOT NULL DEFAULT 1,
        fence INTEGER NOT NULL DEFAULT 0, suspended INTEGER NOT NULL DEFAULT 0, avoid TEXT NOT NULL DEFAULT '[]',
        feedback TEXT NOT NULL DEFAULT '[]', basis TEXT, report TEXT, error TEXT NOT NULL DEFAULT '',
        not_before DOUBLE PRECISION NOT NULL DEFAULT 0, UNIQUE (run, id));
    CREATE INDEX tasks_by_parent ON tasks (run, parent);
    CREATE TABLE attempts (
        run TEXT NOT NULL, task TEXT NOT NULL, fence INTEGER NOT NULL, number INTEGER NOT NULL, agent TEXT NOT NULL,
        worker TEXT NOT NULL, revision INTEGER NOT NULL, queued DOUBLE PRECISION NOT NULL,
        started DOUBLE PRECISION NOT NULL, ended DOUBLE PRECISION, outcome TEXT NOT NULL DEFAULT 'running',
        why TEXT NOT NULL DEFAULT '', PRIMARY KEY (run, task, fence));
    CREATE TABLE pauses (
        seq {serial}, run TEXT NOT NULL, id TEXT NOT NULL, task TEXT, slot TEXT NOT NULL, kind TEXT NOT NULL,
        ask TEXT NOT NULL, origin TEXT NOT NULL, revision INTEGER NOT NULL, state TEXT NOT NULL DEFAULT 'open',
        text TEXT NOT NULL DEFAULT '', decider TEXT NOT NULL DEFAULT '', created DOUBLE PRECISION NOT NULL,
        UNIQUE (run, id));
    CREATE INDEX pauses_by_slot ON pauses (run, slot);
    CREATE INDEX pauses_by_task ON pauses (run, task);
    CREATE TABLE effects (
        seq {serial}, key TEXT NOT NULL UNIQUE, run TEXT NOT NULL, task TEXT, action TEXT NOT NULL,
        state TEXT NOT NULL DEFAULT 'intended', revision INTEGER NOT NULL, sends INTEGER NOT NULL DEFAULT 0,
        receipt TEXT NOT NULL DEFAULT 'null');
    CREATE INDEX effects_by_task ON effects (run, task);
    CREATE TABLE spending (
        run TEXT NOT NULL, task TEXT NOT NULL, resource TEXT NOT NULL, used DOUBLE PRECISION NOT NULL,
        PRIMARY KEY (run, task, resource));
    CREATE TABLE memory (
        run TEXT NOT NULL, layer TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, version INTEGER NOT NULL,
        task TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (run, layer, id));
    CREATE TABLE events (
        seq {serial}, run TEXT NOT NULL, task TEXT, at DOUBLE PRECISION NOT NULL, kind TEXT NOT NULL,
        data TEXT NOT NULL);
    CREATE INDEX events_by_run ON events (run, seq);
    CREATE TABLE threads (run TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (run, id));
    CREATE TABLE artifacts (hash TEXT PRIMARY KEY, data {blob} NOT NULL);
    CREATE TABLE holdings (run TEXT NOT NULL, hash TEXT NOT NULL, PRIMARY KEY (run, hash))
    """,
    "ALTER TABLE tasks ADD COLUMN checks TEXT NOT NULL DEFAULT '[]'",
    """
    ALTER TABLE tasks ADD COLUMN stage TEXT NOT NULL DEFAULT '';
    CREATE TABLE stages (seq {serial}, run TEXT NOT NULL, id TEXT NOT NULL, stage TEXT NOT NULL, UNIQUE (run, id));
    CREATE TABLE routes (
        run TEXT NOT NULL, number INTEGER NOT NULL, target TEXT NOT NULL, decision TEXT NOT NULL,
        PRIMARY KEY (run, number))
    """,
    """
    ALTER TABLE tasks ADD COLUMN cause TEXT NOT NULL DEFAULT '';
    UPDATE tasks SET cause = 'refused' WHERE substr(error, 1, 9) = 'Refused. ';
    UPDATE tasks SET cause = 'nothing_to_do' WHERE substr(error, 1, 23) = 'The test command passed';
    UPDATE tasks SET cause = 'left_out' WHERE substr(error, 1, 10) = 'Left out: '
    """,
    "CREATE TABLE webhooks (run TEXT NOT NULL, url TEXT NOT NULL)",
    "CREATE INDEX runs_by_status ON runs (status, created, kind)",
]


def migrate(db: Database) -> None:
    if _version(db) == len(STEPS):
        return
    with db.transaction("schema"):
        done = _version(db)
        if done > len(STEPS):
            raise BadInput("This ledger was written by a newer signoff. Upgrade signoff to open it.")
        db.all("CREATE TABLE IF NOT EXISTS migrations (step INTEGER PRIMARY KEY)")
        for number, step in enumerate(STEPS[done:], done + 1):
            for statement in step.format(**db.types).split(";"):
                db.all(statement)
            db.insert("migrations", step=number)


def _version(db: Database) -> int:
    return len(db.all("SELECT step FROM migrations")) if db.has_table("migrations") else 0
