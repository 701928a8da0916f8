"""Refusing a bad job before a run exists, and pinning a good one to its folder and team files."""

from pathlib import Path

from signoff.agents.model.spec import check_owner
from signoff.runtime import stages
from signoff.runtime.team import Registry
from signoff.state.errors import BadInput, nearest
from signoff.state.runs import Options
from signoff.state.stages import ASK, SIGN_OFF, Route
from signoff.teamfiles import inputs, loading
from signoff.teams.do import rules
from signoff.teams.do.drafts import Draft, questions
from signoff.teams.do.parse import with_argument
from signoff.teams.do.project import Project, read
from signoff.teams.do.request import Request, TeamFile
from signoff.tools import git
from signoff.tools.publish import check_file
from signoff.tools.secrets import keys_in, redact

LONGEST_GOAL = 20_000


def resolve(request: Request, options: Options) -> Request:
    if not all(goal.strip() for goal in (request.goal, *request.then)):
        raise BadInput('Say what should be done, such as: signoff do "Find why the tests fail" --test pytest')
    if sum(map(len, (request.goal, *request.then))) > LONGEST_GOAL:
        raise BadInput(f"A goal takes up to {LONGEST_GOAL:,} characters. Save it as a file, and name that.")
    granted = options.granted or {}
    here = Path(next(iter(granted.get("roots", [])), Path.cwd()))
    paths = stages.located(type(request), request.given() | {"teams": request.teams}, here)
    request = request.model_validate(request.model_dump() | paths)
    request.goal, request.then = redact(request.goal.strip()), [redact(goal.strip()) for goal in request.then]
    request.folder = request.folder or str(here)
    request.teams = list(dict.fromkeys(str(Path(path).expanduser().resolve()) for path in request.teams))
    request.offered = [
        _offer(Path(path), options) for path in dict.fromkeys([*request.teams, *granted.get("teams", [])])
    ]
    _check_team_files(request)
    if options.base_url:  # its owner must be clear across the files too
        check_owner([model for path in request.teams for model in loading.models(loading.load(Path(path)))], options)
    if out := paths.get("out"):
        request = request.model_copy(update={"out": str(check_file(Path(out)))})
    if not options.model:
        rules.plan(request, Project.of(request.folder, options))
    return request


async def check_branch(request: Request, options: Options) -> None:
    """Also on a revision, whose stages would otherwise all fail on the branch that the last approval made."""
    given = request.given()
    repo = given.get("repo", request.folder)
    if "branch" in given and Project.of(request.folder, options).allows(repo):
        await git.check_branch(await git.toplevel(Path(repo).expanduser()), given["branch"])


def _offer(path: Path, options: Options) -> TeamFile:
    team = loading.load(path)
    if str(path) not in (options.granted or {}).get("teams", ()):  # an operator's may not be needed
        loading.check_models(team, options)
    takes = {name: each.model_dump(mode="json", exclude_defaults=True) for name, each in inputs.accepted(team).items()}
    return read(path, path.parent).model_copy(update={"path": str(path), "inputs": takes})


def _check_team_files(request: Request) -> None:
    names = [ASK, SIGN_OFF, *request.takes]
    for file in request.offered:
        if file.stage in names:
            raise BadInput(f"The name '{file.name}' is taken. Change the `name` in {file.path}.")
        names.append(file.stage)
    known = {name: each for file in request.offered for name, each in file.inputs.items()}
    for name, value in request.inputs.items():
        if name not in known:
            hint = nearest(name, known) if known else "Offer one with --team FILE."
            raise BadInput(f"No team file that is offered has the input '{name}'. {hint}")
        if known[name].get("secret") or keys_in(value):
            raise BadInput(f"A job's flags are stored, so the secret input '{name}' cannot be given. Set its variable.")


async def try_out(request: Request, options: Options, teams: Registry) -> None:
    """Refuse a wrong repository, branch or source now, and not after the stages before it have been paid for."""
    project = Project.of(request.folder, options)
    drafts = _called_for(request) if options.model else rules.plan(request, project)
    for index, draft in enumerate(drafts):
        if project.permissions and draft.kind in request.takes:
            await project.permissions.check(request.takes[draft.kind], {})
        lacks = questions(draft, teams.request(draft.kind), project, has_model=bool(options.model))
        if all(each.optional for each in lacks):
            fields = {name: value for name, value in draft.fields.items() if not (index and name == "each")}
            route, team = Route(to=draft.kind, why="", fields=fields, folder=request.folder), teams.team(draft.kind)
            await team.resolve(team.from_folder(await stages.requested(teams, options, route), project.folder), options)


def _called_for(request: Request) -> list[Draft]:
    """A stage for each team whose flags were given. A model may still choose otherwise."""
    given, drafts = request.given(), []
    for kind, flags in rules.CALLED_FOR.items():
        if given.keys() & {*flags, *(("repo", "test", "branch", "worker") if kind == "debug" else ())}:
            drafts.append(Draft(kind, with_argument(request.given(kind) | {"goal": request.goal}, request.takes[kind])))
    return drafts
