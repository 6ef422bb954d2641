"""Undo and redo in real repositories, with commands that are really traced."""

import shlex
import shutil

import pytest

from reprise.actors.runtime.errors import Refused
from reprise.actors.tools.git_undo import apply, watch
from reprise.actors.tracing.privileges import UNTRACED
from tests.support.git_turns import SETUP, git_view, shell
from tests.support.repositories import ENVIRONMENT, program
from tests.support.rewind_harness import picture

EXPORTS = "export GIT_EDITOR=true " + shlex.join(f"{k}={v}" for k, v in ENVIRONMENT.items()) + "\n"
COMMIT = "echo more >> a; git commit -qam More"
REMOTE = "git clone -q --bare . ../far; git remote add origin ../far; git fetch -q; "
REMOTE += "git branch -qu origin/main"
AHEAD = f"{REMOTE}; git clone -q ../far ../peer; cd ../peer; {COMMIT}; git push -q"
STASHES = "for n in 1 2 3; do echo $n >> b; git stash -qm $n; done"
SUBMODULE = "git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib lib"

# What was done before the turn, the turn's command, and a part of the preview.
TURNS = {
    "commit": ("", f"{COMMIT}; {COMMIT}", "main goes back 2 commits, to "),
    "checkout": ("echo mine >> b", "git checkout -q feat", "back on branch main"),
    "stash push": (f"{STASHES}; echo s > b; git add b; echo u > u", "git stash -qu", "is dropped"),
    "amend": ("", "git commit -q --amend -m Other", "main moves to "),
    "unborn": ("rm -rf .git; git init -q", "git add .; git commit -qm One", "is removed"),
    "init": ("rm -rf .git", "git init -q; git add .; git commit -qm One", "repository is removed"),
    "clone": ("", "git clone -q . copy", "in copy, the new repository is removed"),
    "detach": ("", "git checkout -q v1", "back on branch main"),
    "attach": ("git checkout -q v1", "git switch -q feat", "HEAD is detached again"),
    "detached commit": ("git checkout -q v1", COMMIT, "HEAD goes back 1 commit"),
    "left detached": (f"git checkout -q v1; {COMMIT}", "git switch -q main", "detached again"),
    "new branch": ("", f"git switch -qc new; {COMMIT}", "branch new is removed"),
    "packed": ("git pack-refs --all", "git branch -D feat; git tag -d v1", "tag v1 comes back"),
    "renamed": (REMOTE, "git branch -m main/old; git tag v2", "upstream is restored"),
    "hard reset": ("echo mine > b; git add b", "git reset -q --hard v1", "goes forward 1 commit"),
    "soft reset": ("", "git reset -q --soft v1", "main goes forward 1 commit"),
    "stash pop": ("echo s > b; git stash -q", "git stash pop -q", "comes back"),
    "stash drop": (STASHES, "git stash drop -q 'stash@{1}'", '"On main: 2" comes back'),
    "stash clear": (STASHES, "git stash clear", '"On main: 1" comes back'),
    "staging": (
        "echo i > i; git add -N i; git update-index --skip-worktree b",
        "git add i; git mv a moved; git update-index --no-skip-worktree b; git rm -q b",
        "the index is restored for a, b, i and 1 more",
    ),
    "odd names": ("", "n=$(printf 'caf\\351'); echo > $n; git add .; git switch -qc $n", "caf"),
    "merge": ("", "git merge -q feat", "main goes back 2 commits"),
    "rebase": ("", "git rebase -q feat", "main moves to "),
    "cherry-pick": ("", "git cherry-pick feat", "main goes back 1 commit"),
    "half a merge": ("", "git merge clash", "the merge that is under way is dropped"),
    "half a rebase": ("", "git rebase clash", "the rebase that is under way is dropped"),
    "half a cherry-pick": ("", "git cherry-pick clash feat", "the cherry-pick that is under way"),
    "ended merge": ("git merge clash", "echo 3 > a; git commit -qam M", "merge is under way again"),
    "ended rebase": ("git rebase clash", "git rebase --abort", "rebase is under way again"),
    "pull": (AHEAD, "git pull -q", "main goes back 1 commit"),
    "fetch": (AHEAD, "git fetch -q", "origin/main"),
    "merge of what was fetched": (f"({AHEAD}); git fetch -q", "git merge -q origin/main", "back 1"),
    "tracking branch": (f"{REMOTE}; git branch -D feat", "git switch -q feat", "feat is removed"),
    "in a submodule": (SUBMODULE, f"cd lib; {COMMIT}; cd ..; git commit -qam Up", "in lib, main"),
    "new submodule": ("", SUBMODULE, "in lib, the new repository is removed"),
    "inner worktree": ("", "git worktree add -q inner", "branch inner is removed"),
    "in a linked worktree": (
        "mv ../work ../first; cd ../first; git worktree add -q ../work",
        f"{COMMIT}; git switch -q feat; echo s > b; git stash -q",
        "work goes back 1 commit",
    ),
}
QUICK = ("commit", "checkout", "stash push")


def view(folder, root=None):
    files = {name: one for name, one in picture(root or folder).items() if ".git/" not in name}
    return [*git_view(folder).splitlines(), *sorted(files.items())]


def said(preview):
    return "\n".join(
        [*(line.why for line in preview.files if line.name == "git"), *preview.caveats]
    )


async def turn(chat, *scripts):
    chat.prompt()
    for script in scripts:
        await chat.run(EXPORTS + script)
    chat.answer()


async def there_and_back(site, script, words, folder=None, **move):
    before = view(site.folder)
    async with site.open(folder=folder) as chat:
        await turn(chat, script)
        after = view(site.folder)
        assert after != before
        assert words in said(await chat.move(**move))
        assert view(site.folder) == before
        shell(site.folder, "git gc -q")
        await chat.move("redo")
        assert view(site.folder) == after


async def refused(site, chat, words, to="undo"):
    before = view(site.folder)
    with pytest.raises(Refused, match=words):
        await chat.move(to)
    assert view(site.folder) == before


@pytest.fixture(autouse=True)
def repository(site):
    shell(site.folder, SETUP)


@pytest.mark.parametrize(
    "name", [pytest.param(one, marks=() if one in QUICK else pytest.mark.thorough) for one in TURNS]
)
@pytest.mark.long(but=["amend"])
async def test_git_reads_as_before_after_undo_and_as_after_after_redo(site, name):
    setup, script, words = TURNS[name]
    shell(site.folder, setup)
    await there_and_back(site, script, words)


@pytest.mark.thorough
@pytest.mark.parametrize("option", ["--ref-format=reftable", "--object-format=sha256"])
async def test_other_formats_of_repository(site, option):
    made = shell(site.folder, "rm -rf .git *\n" + SETUP.replace("init", f"init {option}"))
    if "unknown option" in made:
        pytest.skip("this git is too old")
    shell(site.folder, STASHES)
    script = f"{COMMIT}; git stash drop -q; git switch -qc new; git cherry-pick clash"
    await there_and_back(site, script, "main goes back 1 commit")


@pytest.mark.thorough
@pytest.mark.parametrize("name", ["checkout", "stash drop", "init", "half a rebase", "pull"])
async def test_what_an_untraced_command_did_goes_back_if_that_is_chosen(site, name):
    setup, script, words = TURNS[name]
    shell(site.folder, setup)
    await there_and_back(site, f"{UNTRACED}=1 true; {script}", words, uncertain=True)


async def test_what_an_untraced_command_did_may_be_the_users_and_stays(site):
    async with site.open() as chat:
        await turn(chat, f"{UNTRACED}=1 true; {COMMIT}")
        after = view(site.folder)
        done = await chat.move()
    assert done.partial and "could not be traced" in said(done)
    assert view(site.folder) == after


@pytest.mark.thorough
@pytest.mark.parametrize("then", ["rm -rf copy", "echo note > copy/.git/description"])
async def test_a_new_repository_goes_whole_whatever_else_wrote_in_it(site, then):
    before = picture(site.folder)
    async with site.open() as chat:
        for scripts in ([f"git clone -q . copy; {then}"], ["git clone -q . copy", then]):
            await turn(chat, *scripts)
            await chat.move()
            assert picture(site.folder) == before


@pytest.mark.thorough
async def test_a_checkout_from_below_the_root_goes_back_outside_the_workspace_too(site):
    (site.folder / "part").mkdir()
    script = f"cd {site.folder}/part; git checkout -q feat"
    await there_and_back(site, script, "outside the workspace", site.folder / "part")


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("setup", "script", "later", "words"),
    [
        ("", COMMIT, "git commit -q --allow-empty -m Mine", "main was moved by someone else"),
        ("", COMMIT, "git switch -qc mine", "is now on branch mine"),
        ("", "echo n > n; git add n", "git commit -qm Mine", "main was moved by someone else"),
        ("", "echo s > b; git stash -q", "echo n > n; git stash -qu", "the stash was changed"),
        ("", COMMIT, "git merge -q --no-commit feat", "a merge was started"),
        ("", COMMIT, "touch .git/index.lock", "index.lock exists"),
        ("", "git switch -q feat", "git worktree add -q ../other main", "main is checked out in"),
        (REMOTE, f"{COMMIT}; git push -q", "", "More was pushed to origin/main"),
        (REMOTE, COMMIT, "git push -q origin main:review", "More was pushed to origin/review"),
        (REMOTE, f"{COMMIT}; git tag v2; git push -q origin v2", "", "have been pushed to origin"),
        (
            "git clone -q --bare . ../far",
            f"{COMMIT}; git push -q ../far main",
            "",
            "may have been pushed to ../far",
        ),
        (
            "",
            "git branch -D feat",
            "git reflog expire --expire=all --all; git gc -q --prune=now",
            "git no longer has",
        ),
        (
            "rm -rf .git",
            "git init -q -b main; git add .; git commit -qm One",
            "git branch mine",
            "mine was moved by someone else",
        ),
    ],
)
async def test_undo_names_what_stops_it_and_force_leaves_git_alone(
    site, setup, script, later, words
):
    shell(site.folder, setup)
    async with site.open() as chat:
        await turn(chat, script)
        shell(site.folder, later)
        await refused(site, chat, words)
        question = "git for-each-ref; git ls-files --stage; git stash list; cat .git/HEAD"
        state = shell(site.folder, question)
        await chat.move(force=True)
        assert shell(site.folder, question) == state


async def meanwhile(site, chat, first, users, last):
    """The user runs a command of their own in the middle of the turn's."""
    chat.prompt()
    async with chat.shell() as run:
        run(EXPORTS + first)
        shell(site.folder, users)
        run(last)
    chat.answer()


@pytest.mark.thorough
@pytest.mark.parametrize("last", ["true", COMMIT])
async def test_a_commit_by_the_user_on_top_of_the_turns_stops_the_undo(site, last):
    async with site.open() as chat:
        await meanwhile(site, chat, COMMIT, "git commit -q --allow-empty -m Mine", last)
        await refused(site, chat, "main was moved by someone else")


async def test_what_the_user_commits_and_stages_during_a_command_stays(site):
    users = "git commit -q --allow-empty -m Mine; echo mine > b; git add b"
    async with site.open() as chat:
        await meanwhile(site, chat, "git status", users, "echo 3 > a; git commit -qm More a")
        await chat.move()
    assert shell(site.folder, "git log -1 --format=%s; git status -s") == "Mine\nM  b\n"


async def test_looking_at_git_is_no_change_and_other_commands_start_no_git(site, monkeypatch):
    async with site.open() as chat:
        await turn(chat, "touch a; git status; git pack-refs --all; git switch -q main")
        assert not said(await chat.preview())
        started = []
        monkeypatch.setattr("reprise.actors.runtime.git.capture", lambda *one: started.append(one))
        monkeypatch.setattr(watch.GitWatch, "_log", lambda *one: started.append(one))
        await turn(chat, "echo 3 > a")
        assert [line.name for line in (await chat.move()).files] == ["a"]
        assert not started


@pytest.mark.thorough
async def test_a_push_of_earlier_commits_is_named_and_stays(site):
    shell(site.folder, REMOTE)
    async with site.open() as chat:
        await turn(chat, COMMIT)
        await turn(chat, "git push -q")
        assert said(await chat.move()) == "the push to origin/main stays"
        await refused(site, chat, "was pushed")


@pytest.mark.thorough
async def test_moves_across_turns_and_branches_and_of_files_alone(site):
    shutil.rmtree(site.folder / ".git")
    views, tips = [view(site.folder)], [""]
    async with site.open() as chat:
        for script in ("git init -q; git add .; git commit -qm One", COMMIT, "git switch -qc new"):
            await turn(chat, script)
            views.append(view(site.folder))
            tips.append(chat.journal.tip)
        for at in (0, 1, 3, 2):
            await chat.move("tip", entry=tips[at])
            assert view(site.folder) == views[at]
        await chat.move(scope="files")
        assert view(site.folder) == views[1]
        await chat.move("tip", entry=tips[3])
        assert view(site.folder) == views[3]


@pytest.mark.thorough
@pytest.mark.parametrize("step", ["_move_stash", "_write_index", "_write_file"])
async def test_a_move_that_is_cut_off_is_finished_at_the_next_open(site, monkeypatch, step):
    before = view(site.folder)
    async with site.open() as chat:
        await turn(chat, f"{COMMIT}; {STASHES}; git rebase clash")
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(apply, step, lambda *_: 1 / 0)
            await chat.move()
    async with site.open():
        assert view(site.folder) == before


@pytest.mark.thorough
async def test_a_locked_branch_rolls_the_whole_move_back(site):
    async with site.open() as chat:
        await turn(chat, f"{COMMIT}; git switch -q feat")
        (site.folder / ".git/HEAD.lock").touch()
        await refused(site, chat, "HEAD.lock.*nothing rewound")


@pytest.mark.thorough
async def test_the_repositorys_programs_never_run(site):
    script, mark = program(site.root)
    async with site.open() as chat:
        await turn(chat, f"echo i > i; git add -N i; {COMMIT}; git switch -q feat")
        for hook in ("reference-transaction", "post-index-change", "post-checkout"):
            shutil.copy(script, site.folder / ".git/hooks" / hook)
        for key in ("core.fsmonitor", "filter.x.clean", "filter.x.smudge"):
            shell(site.folder, f"git config {key} {script}")
        (site.folder / ".git/info/attributes").write_text("* filter=x\n")
        await chat.move()
        await chat.move("redo")
    assert not mark.exists()


async def test_without_git_the_preview_says_so(site, monkeypatch):
    async with site.open() as chat:
        await turn(chat, COMMIT)
    monkeypatch.setenv("PATH", str(site.root))
    async with site.open() as chat:
        await refused(site, chat, "git is not installed")


async def test_a_repository_among_dependencies_is_left_whole(site):
    async with site.open() as chat:
        await turn(chat, "git clone -q . node_modules/one")
        assert not said(await chat.move())
    assert (site.folder / "node_modules/one/.git/HEAD").exists()
