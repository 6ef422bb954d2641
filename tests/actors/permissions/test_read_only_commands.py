import os
import subprocess
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reprise.actors.permissions.commands import is_read_only
from reprise.actors.permissions.heredocs import parse_around_documents
from reprise.actors.permissions.prefixes import suggest
from reprise.actors.permissions.shell import NotPlain, parse

READ = r"""
ls -la
cat a b | wc -l && echo done; pwd || true
ls 2>/dev/null
ls >/dev/null 2>&1
wc -l < a # count
grep -rn "end$" src/*.py
grep -E 'a|b$(x)' "two words" a\ b
rg -n --glob '*.py' x
find . -name '*.py' \( -type f -o -size +1k \)
sed -n '1,20p;30p' a
sed -n '/^def/,/^$/p' a
sort -u a | uniq -c
cd src && git --no-pager log --oneline -5
git -C src status --short
git diff HEAD~1 --stat -- a
git show HEAD^{tree}
git branch -a
git tag --list 'v*'
git config user.name
git stash list
python3 --version
date +%s
"""
NOT = r"""
touch a
ls > a
ls >> a
ls &> a
ls >& a
ls 2> a
> a
ls <> a
ls & ls
ls $(touch a)
ls `touch a`
ls "$(touch a)"
ls "`touch a`"
ls <(touch a)
ls $X
ls $'a'
ls ${X:=a}
(ls)
{ ls; }
ls() { touch a; }
for a in b; do ls; done
ls {a}>/dev/null
ls 'unclosed
X=1 ls
PATH=.; ls
./ls
l? a
env touch a
xargs touch
find . -delete
find . -exec touch a \;
find . '-del'ete
find . -{delete,print}
find . >/dev/null -delete
find . -fprint a
find *
sort -o a b
sort -uoa b
sort --out=a b
sort *
uniq a b
uniq a*
sed -i s/a/b/ a
sed -n 1p -i a
sed -n '1w b' a
sed '1e touch a' a
rg --pre ./x a
rg --pre=./x a
tree -o a
printf -v PATH .
date -s now
file -C
git -c core.pager=x log
git log --output=a
git diff --ext-diff
git grep -Ox a
git grep --untracked a
git branch new
git branch -D old
git branch --list -D old
git tag v1
git stash
git reflog expire
git remote add a b
git config user.name me
git commit
python3 --version a.py
"""
MULTILINE = ["ls\ntouch a", "ls\n\\touch a", "ls\\\nof", "ls\r", "cat <<E\n$(touch a)\nE"]


@pytest.mark.parametrize("command", [*READ.strip().split("\n"), "ls \\\n  -l\nls\n"])
def test_it_only_reads(command):
    assert is_read_only(command)


@pytest.mark.parametrize("command", [*NOT.strip().split("\n"), *MULTILINE])
def test_it_may_write(command):
    assert not is_read_only(command)


@pytest.mark.parametrize(
    ("command", "reads"),
    [
        ("cat <<'E'\n$(touch a) `b` \\\nE", True),
        ('ls\nsort <<"E" | uniq -c\nb\ntouch a\nE\nwc -l <<-F\n\tE\n\tF\n', True),
        ('jq .a << EOF\n{"a": 1}\nEOF', True),
        ("cat <<E\n`touch a`\nE", False),
        ("cat <<E\nE\\\n\ntouch a\nE", False),
        ("cat <<'E'\nE\ntouch a\nE", False),
        ("cat <<-'E'\n\tE\ntouch a\nE", False),
        ("cat <<'E'x\nEx\ntouch a\nE", False),
        ("cat <<'E' | sh\ntouch a\nE", False),
        ("cat <<'E' |\nls\nE\nsh", False),
        ("cat <<'E' \\\n; touch a\nE", False),
        ("cat <<'E' > a\nb\nE", False),
        ("cat <<'E' <<F\nE\n$(touch a)\nF", False),
        ("ls # <<'E'\ntouch a\nE", False),
        ('echo " <<E "\ntouch a\nE', False),
        ("echo \\ <<<E\ntouch a\nE", False),
        ("cat <<'E'\nno end", False),
        ("python3 <<'E'\nprint(1)\nE", False),
    ],
)
def test_a_here_document_is_data_or_is_not_understood(command, reads):
    assert is_read_only(command) == reads


ROWS = ["E", "E", "\tE", " E", "E ", "p a", "p $(p b)", "p \\", "E\\", "", "p '", "#"]
OPENINGS = ["<<E", "<<'E'", '<< "E"', "<<-E", "<<-'E'", "# <<E", "' <<E '", "\\ <<E", "<<E <<E"]


@settings(max_examples=300)
@given(
    st.sampled_from(OPENINGS),
    st.sampled_from(["", "", " a", " && p b", " &&", " \\", " '", " # c"]),
    st.lists(st.sampled_from(ROWS), max_size=3),
    st.sampled_from(["", "\np c"]),
)
def test_a_here_document_ends_where_bash_ends_it(opening, rest, rows, after):
    command = "\n".join([f"p {opening}{rest}", *rows, f"E{after}"])
    with suppress(NotPlain):
        compare_with_bash(command, parse_around_documents(command, lambda _: True))


def compare_with_bash(command, line):
    commands = [[word.text for word in words] for words in line.commands]
    if all(words[:1] in (["p"], ["E"]) for words in commands) and not line.writes:
        # Through a descriptor of its own, so that a substitution shows too.
        say = "{ printf '%s\\0' $FUNCNAME \"$@\"; printf '\\1'; } >&9"
        script = f"exec 9>&1; p() {say}; E() {say}\n{command}"
        ran = subprocess.run(["bash", "-c", script], capture_output=True, env={"PATH": os.defpath})
        assert ran.stdout.decode() == "".join("\0".join(words) + "\0\1" for words in commands)


PIECES = [*" \n\t;'\"\\#=!a1{},$\xa0", " ", " ", " p ", "\\\n", " && ", "''", '"b c"', "2>&1"]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
def test_what_is_understood_is_what_bash_runs(tail):
    with suppress(NotPlain):
        compare_with_bash(f"p {tail}", parse(f"p {tail}"))


@pytest.mark.parametrize(
    ("command", "prefix"),
    [
        ("git commit -m x", "git commit"),
        ("npm test -- a", "npm test"),
        ("npm run build", "npm run build"),
        ("uv run pytest -q", "uv run pytest"),
        ("uv run python -c x", None),
        ("pytest -q tests", "pytest"),
        ("cargo run --release", "cargo run"),
        ("gh pr view 1", "gh pr view"),
        ("python3 -m pytest -x", "python3 -m pytest"),
        ("python a.py 1", "python a.py"),
        ("CI=1 make test", "CI=1 make test"),
        *((one, None) for one in ("bash", "/bin/bash -c x", "python3.12 -c x", "sudo ls", "rm a")),
        *((one, None) for one in ("git -c a=b push", "git config a b", "env ls", "docker run x")),
    ],
)
def test_the_offered_prefix(command, prefix):
    assert suggest(command.split()) == prefix


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("echo $HOME", "a variable"),
        ("echo ${HOME}", "a variable"),
        ('echo "$HOME"', "a part that is only filled in when it runs"),
        ("echo $(date)", "one command inside another"),
        ("echo $((1 + 1))", "arithmetic"),
        ("if true; then ls; fi", "a condition"),
        ("for a in b; do ls; done", "a loop"),
        ("export A=1", "a change to a variable"),
        ("{ ls; }", "a group of commands"),
    ],
)
def test_what_is_not_plain_is_named_in_a_users_words(command, words):
    with pytest.raises(NotPlain, match=f"^{words}$"):
        parse(command)
