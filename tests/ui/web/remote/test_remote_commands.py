"""`/remote`, `reprise remote` and `reprise relay`, from the installed command."""

import base64
import re

import pytest
import trio
from trio_websocket import ConnectionClosed

from tests.support.pictures import png
from tests.support.product import wait_for
from tests.support.remote import Certificate, RelayProcess, key_of, page_socket, phone
from tests.support.screen import Screen
from tests.support.script import Reply, call
from tests.support.web_client import Page

pytestmark = pytest.mark.thorough


def assert_void(address):
    async def knock():
        async with page_socket(address) as socket:
            await socket.send_message(bytes(32))
            with pytest.raises(ConnectionClosed, match="4004"):
                await socket.get_message()

    trio.run(knock)


@pytest.mark.long
def test_a_phone_answers_the_card_of_detached_work(reprise, model):
    model.say(call("execute", command="touch made"), "Made it.")
    reprise.configure(f'remote.relay = "{RelayProcess(reprise).address}"')
    session = reprise.run("--detach", "Make it").stdout.strip()
    assert "use /remote" in reprise.run("remote", env={"REPRISE_OWNER": "a/b"}, status=1).stderr
    address = reprise.run("remote").stdout.strip()

    async def answer():
        async with phone(address) as line:
            page = Page(line)
            assert (await page.ask(1, do="show"))["session"] == session
            cards = (await page.hear(lambda frame: "<form" in frame.get("cards", "")))["cards"]
            card = re.search(r'data-card="(.*?)"', cards)[1]
            assert "Safari on iPhone" in reprise.run("remote", "--list").stdout
            await page.ask(2, do="answer", session=session, card=card, choice="once")
            await page.hear(lambda frame: "Made it." in str(frame))

    trio.run(answer)
    assert (reprise.folder / "made").exists() and "detached" in reprise.run("ps").stdout
    reprise.run("remote", "--stop")
    assert_void(address)
    wait_for(lambda: not reprise.processes("super"))


def test_a_pairing_outlives_detaching_and_ends_when_the_user_quits(reprise, model):
    model.say("Hello.")
    reprise.configure(f'log_messages = true\nremote.relay = "{RelayProcess(reprise).address}"')
    with Screen(reprise) as screen:
        screen.submit("/remote")
        address = screen.until(lambda: re.search(r"http://\S+#key=[\w-]{22}", screen.text))[0]
        screen.press("esc")
        screen.wait("remote: on")
        screen.submit("/detach")
        assert screen.exit_status() == 0
        screen.wait("The pairing goes on")

    async def talk(screen):
        async with phone(address) as line:
            page = Page(line)
            session = (await page.ask(1, do="show"))["session"]
            await page.ask(2, do="send", session=session, text="Hi")
            await page.hear(lambda frame: "Hello." in str(frame))
            screen.wait("remote: Safari on iPhone")

    with Screen(reprise, "attach") as screen:
        trio.run(talk, screen)
        screen.wait("remote: nobody is connected")
        screen.submit("/remote status")
        screen.wait("A detached pairing: nobody is connected.")
        screen.leave()
    wait_for(lambda: not reprise.processes("remote") and not reprise.processes("super"))
    kept = [file.read_bytes() for file in reprise.root.rglob("*") if file.is_file()]
    for secret in (address.partition("=")[2].encode(), key_of(address)):
        assert not any(secret in data for data in kept)


@pytest.mark.long(but=["saved"])
@pytest.mark.parametrize("flags", [[], ["--no-session"]], ids=["saved", "unsaved"])
def test_the_terminal_takes_back_a_phones_message_with_its_files(reprise, model, flags):
    model.say(Reply("Working", hold=model.closing), "Seen.")
    reprise.configure(f'remote.relay = "{RelayProcess(reprise).address}"')
    files = {"a photo.png": png(40, 30), "../notes.txt": b"quince", "..": b"rhubarb"}

    async def queue(address):
        async with phone(address) as line:
            page = Page(line)
            session = (await page.ask(1, do="show"))["session"]
            sent = [{"name": one, "data": base64.b64encode(files[one]).decode()} for one in files]
            await page.ask(2, do="send", session=session, text="Look", files=sent, steer=False)

    with Screen(reprise, *flags, columns=100, rows=40, env={"TMPDIR": str(reprise.root)}) as screen:
        screen.submit("Go")
        screen.wait("Working")
        screen.submit("/remote")
        trio.run(queue, screen.until(lambda: re.search(r"http\S+#key=[\w-]{22}", screen.text))[0])
        screen.wait("Look")
        screen.press("esc")
        screen.wait("› Look @")
        screen.submit("")
        screen.wait("Seen.")
        assert bool(list(reprise.home.rglob("*.upload"))) == (not flags)
        screen.leave()
    request = str(model.requests[-1].body)
    assert all(one in request for one in ("quince", "rhubarb", "data:image/png"))
    if not flags:
        reprise.run("sessions", "delete", "--yes", reprise.sessions()[0]["id"])
    assert not list(reprise.root.rglob("*.upload"))


@pytest.mark.long
def test_what_cannot_work_is_refused_with_its_cause(reprise):
    certificate = Certificate(reprise.root)
    relay = RelayProcess(reprise, "--cert", certificate.file)
    (reprise.folder / ".reprise").mkdir()
    (reprise.folder / ".reprise/config.toml").write_text(f'remote.relay = "{relay.address}"')
    with Screen(reprise, columns=200) as screen:
        screen.submit("/remote")
        screen.wait("No relay is set")  # the project is not trusted
        reprise.configure(f'remote.relay = "{relay.address}"')
        screen.submit("/reload")
        screen.wait("were read again")
        screen.submit("/remote")
        screen.wait("Cannot reach the relay", "SSL_CERT_FILE")
        screen.submit("/remote stop")
        screen.wait("Nothing is paired")
        screen.leave()
    for cause, arguments in {
        "already in use": ["--port", str(relay.port)],
        "No such file": ["--cert", "absent.pem"],
        "its own key": ["--cert", certificate.authority],
        "holds other files": ["--write-page", "."],
    }.items():
        assert cause in reprise.run("relay", *arguments, status=1).stderr
