"""pyright is asked for its errors, and typescript-language-server pushes them."""

import os

import pytest

from tests.support.diagnostics import edit, reports, trust
from tests.support.script import call

pytestmark = pytest.mark.programs

PYTHON = {
    "lib.py": "def twice(n: int) -> int:\n    return 2\n\n\nold: int = 'x'\n",
    "app.py": "from lib import twice\n\nprint('😀😀😀😀😀😀😀😀', twice(1))\n",
}
TYPESCRIPT = {
    "lib.ts": "export function twice(n: number) {\n  return 2;\n}\n\nconst old: number = 'x';\n",
    "app.ts": "import { twice } from './lib';\n\nconsole.log('😀😀😀😀😀😀😀😀', twice(1));\n",
    "tsconfig.json": "{}",
}


@pytest.mark.parametrize(
    ("files", "typed", "command", "using", "mode"),
    [
        (
            PYTHON,
            ("n: int", "n: str"),
            "echo 'one = 1' > new.py",
            "from new import one",
            "sandboxed",
        ),
        (
            TYPESCRIPT,
            ("n: number", "n: string"),
            "echo 'export {}' > new.ts",
            "import './new';",
            "auto",
        ),
    ],
    ids=["pyright", "typescript-language-server"],
)
def test_new_errors_definitions_and_references(reprise, model, files, typed, command, using, mode):
    reprise.configure(f"{trust(reprise)}[diagnostics]\nwait_s = 90")
    for name, text in files.items():
        (reprise.folder / name).write_text(text, encoding="utf-8")
    lib, app, *_ = files
    first_line = files[lib].partition("\n")[0]
    model.say(
        *(call("read_file", path=name) for name in (lib, app)),
        edit(lib, first_line, f"\n\n{first_line.replace(*typed)}"),
        call("execute", command=command),
        edit(app, "(1))", f"('1'))\n{using}\nmissing()"),
        call("find_symbol", path=app, name="twice", line=3),
        call("find_symbol", path=lib, name="twice", references=True),
        "done",
    )
    reprise.run("-p", "--permissions", mode, "go", env={"PATH": os.environ["PATH"]})

    (broken_caller,), (unknown_name,) = reports(model)
    column = files[app].split("\n")[2].index("1") + 1
    assert broken_caller.startswith(f"{app}:3:{column}: Argument of type")
    assert unknown_name.startswith(f"{app}:5:1: ") and "missing" in unknown_name
    definition, references = model.requests[-1].results[-2:]
    assert definition == f"{lib}:3: {first_line.replace(*typed)}"
    places = [line.split(": ")[0] for line in references.split("\n")]
    assert places == [f"{app}:1", f"{app}:3", f"{lib}:3"]
