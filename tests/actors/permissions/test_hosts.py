"""Decisions about hosts. No name is looked up, and no connection is made."""

import pytest

from reprise.actors.permissions.hosts import connecting
from reprise.actors.runtime.hosts import normal_host, parse_target, scope
from reprise.actors.settings.rules import parse_rule


def objection(target, *rules, address=None):
    return connecting(parse_target(target), address, [parse_rule(one) for one in rules])


@pytest.mark.parametrize(
    ("rule", "covered", "others"),
    [
        ("network(A.example)", "a.example:443 a.EXAMPLE.:80", "a.example:22 b.a.example:443"),
        ("webfetch(a.example)", "a.example:443", "a.example:8443 xa.example:443"),
        ("network(a.example:22)", "a.example:22", "a.example:443"),
        ("network(*.a.example)", "b.a.example:443", "a.example:443 ba.example:443"),
        ("network", "a.example:22 8.8.8.8:53", "localhost:80 10.0.0.1:443 [fe80::1]:80"),
        ("network(*.0.0.1)", "", "10.0.0.1:443"),
        ("webfetch", "", "a.example:443"),
        (
            "network(127.0.0.1:81)",
            "localhost:81 [::1]:81 127.1:81 0x7f000001:81 [::ffff:127.0.0.1]:81 a.localhost:81",
            "localhost:82 127.0.0.2:81 localhost.example:81",
        ),
    ],
)
def test_what_a_rule_covers(rule, covered, others):
    allowed = [one for one in f"{covered} {others}".split() if objection(one, rule) is None]
    assert allowed == covered.split()


@pytest.mark.parametrize(
    ("address", "word"),
    [
        *((one, "loopback") for one in ("127.0.0.1", "127.9.9.9", "::1", "0.0.0.0", "::")),
        *((one, "private") for one in ("10.1.2.3", "192.168.0.1", "100.64.0.1", "fd00::1")),
        *((one, "private") for one in ("::ffff:172.16.0.1", "64:ff9b::a00:1", "fec0::1")),
        *((one, "link-local") for one in ("169.254.7.7", "fe80::1")),
    ],
)
def test_a_rule_for_a_name_does_not_cover_an_inner_address(address, word):
    address, rules = normal_host(address), ("network(a.example)", "network(*.example)", "network")
    assert scope(address) == word
    found = objection("a.example:443", *rules, address=address)
    assert word in found.reason and "a.example resolves to" in found.reason
    assert objection("a.example:443", found.rule, address=address) is None
    assert objection("a.example:80", found.rule, address=address) is not None


def test_the_offered_rule_covers_what_was_asked():
    offered = {one: objection(one).rule for one in ("a.example:443", "a.example:22", "[::1]:80")}
    assert [*offered.values()] == [
        *("network(a.example)", "network(a.example:22)", "network(localhost:80)")
    ]
    assert all(objection(target, rule) is None for target, rule in offered.items())


@pytest.mark.parametrize(
    "text",
    [
        *("", "a b", "a/b", "a@b", "a:x", "a:0", "a:70000", "a),execute(", "\x1b[2J"),
        *("[fe80::1%lo]", "*.example:443", "127.0.0.1 x"),
    ],
)
def test_what_is_no_host_is_refused(text):
    with pytest.raises(ValueError, match=r"."):
        parse_target(text)
