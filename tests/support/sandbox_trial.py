"""Control over the trial that decides whether a card offers the sandbox."""

import shutil

from tests.support.product import PATIENCE_S

_PATIENT = f"""
from reprise.actors.conversation.turn import sandbox_offer
assert sandbox_offer._CARD_WAITS_S < {PATIENCE_S}
sandbox_offer._CARD_WAITS_S = {PATIENCE_S}
"""


def await_trial(product):
    """Make the first card wait for the trial. On a busy machine it would come without the offer."""
    product.own_installation(_PATIENT)


def hold_trial(product, gate):
    """The variables under which bubblewrap starts only once the file `gate` exists."""
    program = product.root / "bin/bwrap"
    program.parent.mkdir()
    wait = f"until [ -e '{gate}' ]; do sleep 0.02; done"
    program.write_text(f"#!/bin/sh\n{wait}\nexec '{shutil.which('bwrap')}' \"$@\"\n")
    program.chmod(0o755)
    return {"PATH": f"{program.parent}:{product.environment['PATH']}"}
