"""Supervisors that beat, freeze, die and race, against the real verdicts and the real commit."""

from dataclasses import dataclass, field

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from reprise.actors.protocol.content import UserMessage, new_key
from reprise.actors.protocol.entries import Entry
from reprise.actors.protocol.sessions import Lease, SessionInfo
from reprise.actors.protocol.store import Commit, SwapLease
from reprise.actors.runtime.errors import Refused
from reprise.actors.store import branches, catalog, writes
from reprise.actors.store.database import Database
from reprise.supervisor.leases.rules import FROZEN_OWNER_S, LeaseState, LeaseWatch
from reprise.supervisor.leases.runs import Heartbeat, RunStatus

who = st.sampled_from("abc")


@dataclass
class Peer:
    name: str
    watch: LeaseWatch
    alive: bool = True
    frozen: bool = False
    beat: int = 0
    still_s: float = 0.0  # how long it has truly not beaten while others were awake
    lease: Lease | None = None  # what it believes that it holds
    tip: str | None = None
    plans: list = field(default_factory=list)  # epochs that it decided to take, and has not yet


class Leases(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.database = Database(None)
        self.database.prepare()
        self.sql = self.database.sql
        self.now = 0.0
        self.peers = {name: Peer(name, LeaseWatch(name)) for name in "abc"}
        self.everyone = dict(self.peers)
        self.acknowledged = []
        self.owner = self.peers["a"]
        self.owner.lease = Lease("a", 1)
        self.write("a", create=SessionInfo("s", "/", 0, 0))

    def teardown(self):
        self.database.close()

    def acting(self, name):
        peer = self.peers[name]
        return peer if peer.alive and not peer.frozen else None

    @rule(seconds=st.sampled_from([2, 6, 16]))
    def time_passes(self, seconds):
        for _ in range(seconds // 2):
            self.now += 2
            for peer in self.everyone.values():
                beats = peer.alive and not peer.frozen
                peer.beat, peer.still_s = peer.beat + beats, 0 if beats else peer.still_s + 2
            for name in self.peers:
                self.look(name)

    @rule()
    def the_machine_sleeps(self):
        self.now += 3600
        for name in self.peers:
            self.look(name)
        self.time_passes(2)

    @rule(name=who)
    def freeze_or_wake(self, name):
        self.peers[name].frozen ^= True

    @rule(name=who)
    def die_and_be_replaced(self, name):
        self.peers[name].alive = False
        fresh = f"{name}{len(self.everyone)}"
        self.peers[name] = self.everyone[fresh] = Peer(fresh, LeaseWatch(fresh))

    def look(self, name):
        if peer := self.acting(name):
            lease = catalog.lease_of(self.sql, "s")
            owner = self.everyone.get(lease.owner)
            seen = owner and RunStatus(owner.alive, Heartbeat(1, 1, "", "", None, owner.beat))
            verdict = peer.watch.judge(lease, seen, self.now)
            if verdict is LeaseState.FROZEN:
                assert owner.still_s >= FROZEN_OWNER_S, "it would steal from a live owner"
            if owner and not owner.alive:
                assert verdict is LeaseState.DEAD
            if verdict not in (LeaseState.HELD, LeaseState.MINE) and lease.epoch not in peer.plans:
                peer.plans.append(lease.epoch)

    @rule(name=who)
    def take(self, name):
        if (peer := self.acting(name)) and peer.plans:
            seen, before = peer.plans.pop(0), catalog.lease_of(self.sql, "s")
            try:
                swap = SwapLease(session="s", seen_epoch=seen, owner=peer.name)
                found = writes.swap_lease(self.sql, swap)
            except Refused:
                assert seen != before.epoch
                return
            assert seen == before.epoch or found.lease == before
            peer.lease, peer.tip, self.owner = found.lease, found.info.tip, peer

    @rule(name=who)
    def release(self, name):
        if (peer := self.acting(name)) and peer.lease:
            try:
                writes.swap_lease(
                    self.sql, SwapLease(session="s", seen_epoch=peer.lease.epoch, owner=None)
                )
            except Refused:
                assert peer is not self.owner
            else:
                self.owner = None if peer is self.owner else self.owner
            peer.lease = None

    @rule(name=who)
    def write(self, name, create=None):
        if (peer := self.acting(name)) and peer.lease:
            entry = Entry(id=new_key(), parent=peer.tip, at=0, body=UserMessage(text="x"))
            commit = Commit(
                id=new_key(),
                session="s",
                lease=peer.lease,
                create=create,
                expected_tip=peer.tip,
                tip=entry.id,
                entries=(entry,),
            )
            try:
                for _ in range(2):  # as after a restart of the store
                    writes.commit(self.sql, commit)
            except Refused:
                assert peer is not self.owner, "the owner was refused"
                return
            assert peer is self.owner, "two writers"
            peer.tip = entry.id
            self.acknowledged.append(entry.id)

    @invariant()
    def the_branch_is_exactly_what_was_acknowledged(self):
        tip = catalog.get(self.sql, "s").tip
        assert [entry.id for entry in branches.page(self.sql, tip)] == self.acknowledged


TestLeases = Leases.TestCase
TestLeases.settings = settings(settings.default, max_examples=60, stateful_step_count=40)
