"""A data folder and a project, for skills and commands that are files."""

import pytest

from reprise.actors.conversation.features.commands import markdown
from reprise.actors.conversation.features.skills import files


@pytest.fixture
def world(tmp_path):
    class World:
        root = tmp_path.resolve()
        data, project = root / "data", root / "repo"
        (project / ".git").mkdir(parents=True)

        def skills(self, folder=project):
            return files.find(files.places(self.data, folder, str(self.root)))

        def commands(self):
            found, problems = markdown.find(markdown.places(self.data, self.project))
            return {one.info.name: one for one in found}, problems

    return World()
