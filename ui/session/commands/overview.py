"""/ps, for a front end that cannot keep it current."""

from reprise.actors.text.safe_text import one_line
from reprise.ui.session.commands.results import Result, TableResult, TextResult
from reprise.ui.session.overview import Overview
from reprise.ui.session.session import Session


async def running(session: Session, _words: str) -> Result:
    overview, folder = Overview(session.settings.startup.home), session.view.info.folder
    await overview.refresh()
    await overview.count_changes(folder)
    pairs = []
    for work in overview.of_project(folder):
        title = one_line(work.info.title or work.info.gist, 60)
        facts = (work.status.label, title, *overview.facts(work), work.waits_for)
        pairs.append((work.info.id, " · ".join(filter(None, facts))))
    return TableResult("Running work", pairs) if pairs else TextResult("Nothing is running")
