"""A data folder and a project, for skills and commands that are files."""

import pytest

from reprise.actors.conversation.features.commands import markdown
from reprise.actors.conversation.features.skills import files
from reprise.actors.conversation.prompt.documents import places_of


@pytest.fixture
def world(tmp_path):
    class World:
        root = tmp_path.resolve()
        data, project = root / "data", root / "repo"
        (project / ".git").mkdir(parents=True)

        def places(self, kind, folder=project):
            return places_of(kind, self.data, folder, {"HOME": str(self.root)})

        def skills(self, folder=project):
            return files.find(self.places("skills", folder))

        def commands(self):
            found, problems = markdown.find(self.places("commands"))
            return {info.name: (info, one.body) for info, one in found}, problems

    return World()
