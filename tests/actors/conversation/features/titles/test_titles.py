import ssl
import threading
from contextlib import closing

import trustme

from reprise.actors.protocol.conversation import ONE_PROMPT, Amend, Interrupt, Prompt
from reprise.actors.protocol.events import Warned
from reprise.actors.protocol.gateway import CloseSession
from reprise.actors.protocol.store import Amendment
from reprise.actors.protocol.titles import SuggestTitle
from reprise.actors.store import sensitivity
from tests.support.gateway import terminal, until
from tests.support.model_server import ModelServer
from tests.support.script import Reply


async def test_titles_come_after_the_first_turn(reprise, model):
    async with terminal(reprise) as here:
        model.aside = "TCP overview"
        talk = await here.open()
        await talk.ask("please say what TCP is")
        await until(lambda: talk.view.info.title == "TCP overview")
        assert talk.view.info.totals.requests == 2
        await talk.ask("and what is UDP")

        for message, setup in [
            ("hi there", {}),
            ("asked from a script", {"capabilities": ONE_PROMPT}),
            ("titles are off", {"auto_title": False}),
        ]:
            talk = await here.open(**setup)
            await talk.ask(message)
            assert talk.view.info.title == message and not talk.events(Warned)

        model.aside = "Sure, I can help with that"
        model.say(Reply("Working", hold=threading.Event()))
        stopped = await here.open()
        await stopped.call(Prompt(text="create hello.txt with hi"))
        await until(lambda: not model.script)
        await stopped.call(Interrupt())
        [warning] = await until(lambda: stopped.events(Warned))
        assert warning.text == "title failed: the reply answers the message"
        assert stopped.view.info.title == "create hello.txt with hi"
        assert ['"request"' in seen.last for seen in model.asides] == [False, True]


async def test_a_slow_title_yields_to_a_name_and_holds_up_nothing(reprise, model):
    async with terminal(reprise) as here:
        model.aside = Reply("Too late", hold=(answer := threading.Event()))
        talk = await here.open()
        await talk.ask("what is TCP")
        await until(lambda: model.asides)
        await talk.call(Amend(amendment=Amendment(title="150", named=True)))
        answer.set()
        await until(lambda: talk.view.info.totals.requests == 2)
        await here.client.call(CloseSession(session=talk.id))
        assert (await here.open("existing", talk.id)).view.info.title == "150"

        model.aside = Reply("Never", hold=threading.Event())
        talk = await here.open()
        await talk.ask("what is UDP")
        await until(lambda: len(model.asides) == 2)
    assert reprise.sql("SELECT title FROM sessions ORDER BY recency") == [
        ("150",),
        ("what is UDP",),
    ]


async def test_stored_titles_are_repaired_without_moving_the_session(reprise, model):
    async with terminal(reprise) as here:
        ids = []
        for message, stored in [
            ("hi", "The user wants me to generate a title"),
            ("explain tail recursion", "explain tail rec"),
            ("write 1500 words on Rome", "150"),
        ]:
            talk = await here.open(capabilities=ONE_PROMPT)
            await talk.ask(message)
            await talk.call(Amend(amendment=Amendment(title=stored)))
            await here.client.call(CloseSession(session=talk.id))
            ids.append(talk.id)
        order = reprise.sql("SELECT id, updated FROM sessions ORDER BY recency")

        model.aside = "Tail recursion"
        greeting, cut = [await here.open("existing", session) for session in ids[:2]]
        assert greeting.view.info.title == "hi"
        await until(lambda: cut.view.info.title == "Tail recursion")

        model.aside = "Essay on Rome"
        assert (await cut.call(SuggestTitle(session=ids[2]))).title == "Essay on Rome"
        assert (await greeting.call(SuggestTitle(session=ids[1]))).title is None
        with sensitivity.editing(reprise.home) as marks:
            marks[str(reprise.folder)] = None
        assert (await cut.call(SuggestTitle(session=ids[2]))).title is None
        assert len(model.asides) == 2
        assert reprise.sql("SELECT id, updated FROM sessions ORDER BY recency") == order


async def test_a_title_is_asked_for_in_the_conversations_own_environment(reprise):
    """The supervisor's may differ, as when another terminal started it."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(trusted := reprise.root / "ca.pem")
    with closing(ModelServer(context)) as server:
        async with terminal(reprise) as here:
            env = {"REPRISE_BASE_URL": server.url, "SSL_CERT_FILE": str(trusted)}
            talk = await here.open(env=env)
            assert (await talk.ask("what is TCP")).outcome == "done"
            await until(lambda: talk.view.info.title == server.aside or talk.events(Warned))
            assert talk.events(Warned) == []
