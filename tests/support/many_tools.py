"""A list of 300 tools, with names and schemas of the size that real servers have."""

import json
from itertools import product

from tests.support.unruly_server import table

VERBS = "create get list update delete search archive restore export subscribe_to"
NOUNS = """
issue issue_comment pull_request pull_request_review repository branch release workflow_run label
milestone project_card team_member deployment environment_secret webhook discussion gist dashboard
commit_status alert_rule incident customer invoice payment_method calendar_event document
spreadsheet_row channel_message database_query storage_bucket
"""


def tool(verb, noun):
    thing = noun.replace("_", " ")
    properties = {
        "to": {"type": "string", "description": f"The identifier of the {thing}"},
        "owner": {"type": "string", "description": "The account or organisation that owns it"},
        "fields": {"type": "array", "items": {"type": "string"}, "description": "What to return"},
    }
    return {
        "name": f"{verb}_{noun}",
        "description": f"{verb.title()} a {thing}, and return it with its metadata as JSON.",
        "inputSchema": {"type": "object", "properties": properties, "required": ["to"]},
    }


TOOLS = [tool(*pair) for pair in product(VERBS.split(), NOUNS.split())]


def serving(reprise, tools=TOOLS, **more):
    """The settings of a server called `big`, which has these tools."""
    (path := reprise.root / "tools.json").write_text(json.dumps(tools))
    return table("big", "listed", str(path), **more)
