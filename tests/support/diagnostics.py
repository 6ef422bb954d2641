"""What the tests of language servers share."""

import re

from tests.support.script import call


def trust(reprise):
    return f'trusted_folders = ["{reprise.folder}"]\n'


def edit(path, old, new):
    return call("edit_file", path=path, old_string=old, new_string=new)


def reports(model):
    """The lines of each report of new errors in the last request."""
    sent = "\n".join(str(one["content"]) for one in model.requests[-1].body["messages"])
    found = re.findall(r"brought in these errors:\n(.*?)\n?</system-reminder>", sent, re.S)
    return [report.split("\n") for report in found]
