"""Kills, a full disk and a crowd. Nothing that was confirmed is lost, and nothing is half done."""

import errno
import multiprocessing
import os
import random
import resource
import signal
from contextlib import suppress
from dataclasses import replace
from itertools import count

import pytest
from sqlalchemy import Engine, event

from recon_core import workflow
from recon_core.errors import ReconError
from recon_core.store.anchor import Anchor
from recon_core.workflow import Home, Refused, Role, Stale
from recon_core.workflow.admin import backups, evidence, purging
from recon_core.workflow.verifying import verify
from tests.support import homes
from tests.support.stores import at_once, on_both_stores

CONFIRMED, REFUSED = 0, 7


def in_a_process(me, prepare, call):
    """The exit code of a process that makes the call with connections of its own."""

    def child():
        prepare()
        try:
            call(replace(me, home=Home(me.home.path, me.home.store_url)))
        except ReconError:
            os._exit(REFUSED)
        os._exit(CONFIRMED)  # with nothing closed or flushed, as if it were killed just then

    me.home.close()  # connections must not cross a fork
    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    return process.exitcode


def dying_at(step):
    """The steps are each statement that writes, each commit, and the move of the anchor that follows."""

    def prepare():
        steps = count()

        def take(*_):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        event.listen(Engine, "after_cursor_execute", lambda *a: a[2].startswith(("INS", "UPD", "DEL")) and take())
        event.listen(Engine, "commit", take)
        move = Anchor.move
        Anchor.move = lambda *a: (take(), move(*a))

    return prepare


@on_both_stores
def test_a_kill_at_each_step_of_an_approval_and_of_a_sign_off(team):
    orders = homes.proposed(team)
    run_id = homes.finished_run(team, orders)
    homes.settle(team, run_id)
    digest = workflow.run(team.steward, run_id).digest

    def approvals():
        version = workflow.reconciliation(team.admin, orders).latest
        assert version.agreed == (len(version.decisions) == 2)
        return len(version.decisions)

    for call, done in (
        (lambda me: workflow.approve(me, orders, 1), approvals),
        (
            lambda me: workflow.sign_off(me, run_id, seen=digest),
            lambda: len(workflow.run(team.admin, run_id).sign_off.decisions),
        ),
    ):
        assert in_a_process(team.source_owner, lambda: None, call) == CONFIRMED
        for step in count():
            assert in_a_process(team.target_owner, dying_at(step), call) == -signal.SIGKILL
            assert verify(team.home).faults == ()
            if done() != 1:
                break
        assert done() == 2 and step >= 4
    assert workflow.run_summary(team.admin, run_id).sign_off == "signed"


def test_a_disk_that_fills_during_a_sign_off(team, run_id):
    if team.home.store_url:
        pytest.skip("The limit does not reach another process's files.")
    homes.settle(team, run_id)
    digest, chance, room = workflow.run(team.steward, run_id).digest, random.Random(7), 0

    def fill():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    while (
        code := in_a_process(team.source_owner, fill, lambda me: workflow.sign_off(me, run_id, seen=digest))
    ) == REFUSED:
        assert workflow.run(team.steward, run_id).sign_off.decisions == ()
        assert verify(team.home).faults == ()
        room += chance.randrange(8192)
    assert code == CONFIRMED and room > 32_768
    assert (workflow.run(team.steward, run_id).sign_off.state, verify(team.home).faults) == ("partly", ())


@pytest.mark.parametrize("what", ["run", "backup", "purge"])
def test_no_space_at_each_file_that_is_written(team, orders, run_id, tmp_path, monkeypatch, what):
    homes.signed_off(team, run_id)
    home, files, sync, folder = team.home, homes.files(team.steward), os.fsync, tmp_path / "backups"
    folder.mkdir()

    def run():
        queued = workflow.start_run(team.steward, orders, files)
        workflow.run_queued(home)
        if error := workflow.run_summary(team.steward, queued.id).error:
            raise Refused(error)

    call = {
        "run": run,
        "backup": lambda: backups.back_up(home, folder / "backup"),
        "purge": lambda: purging.purge(team.admin, run_id, "Asked for"),
    }[what]
    for step in count():
        steps, failed = count(), []

        def fsync(descriptor, steps=steps, step=step, failed=failed):
            if next(steps) >= step:
                failed.append(step)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            sync(descriptor)

        with monkeypatch.context() as patch:
            patch.setattr(os, "fsync", fsync)
            try:
                call()
            except ReconError as problem:
                assert "No space left" in str(problem)
        if what == "purge":
            call()
        assert verify(home).faults == ()
        assert [*home.files.scratch.iterdir(), *folder.glob(".*")] == []
        assert len(list(home.files.runs.iterdir())) == sum(bool(r.verdict) for r in workflow.history(team.admin).runs)
        if not failed:
            break
    assert step > 1
    evidence.write_evidence_pack(team.admin, run_id, tmp_path / "pack.zip", str)


@on_both_stores
def test_twenty_people_at_once_read_run_and_sign(team, orders, run_id):
    """Each reads, adds a note, saves the same draft and signs as one of the owners. Some also run."""
    workflow.set_visibility(team.steward, orders, everyone=True)
    stewards = [homes.join(team.admin, f"steward{n}", Role.STEWARD).user for n in range(20)]
    to_sign = homes.finished_run(team, orders, target=homes.MATCHING)
    digest, draft = workflow.run(team.steward, to_sign).digest, workflow.edit(team.steward, orders)
    signed, saved = [], []

    def work(own, number):
        me, owner = (
            replace(each, home=own) for each in (stewards[number], (team.source_owner, team.target_owner)[number % 2])
        )

        def sign():
            try:
                workflow.sign_off(owner, to_sign, seen=digest)
                signed.append(owner.email)
            except Refused as refusal:
                assert "already signed" in str(refusal)

        def edit():
            with suppress(Stale):
                workflow.save_draft(me, draft.id, draft.revision, terms=homes.terms(grain=me.email))
                saved.append(me.email)

        def run():
            workflow.start_run(me, orders, homes.files(me))
            workflow.run_queued(own)

        jobs = [sign, edit, lambda: workflow.add_note(me, run_id, me.email), lambda: workflow.run(me, to_sign)]
        jobs += [run] * (number % 5 == 0)
        random.Random(number).shuffle(jobs)
        for job in jobs:
            job()

    assert at_once(team.home, work, 20)[1] == []
    assert sorted(signed) == sorted(each.by.email for each in workflow.run(team.admin, to_sign).sign_off.decisions)
    assert sorted(signed) == ["billing@example.com", "warehouse@example.com"]
    assert saved == [workflow.draft(team.steward, draft.id).terms["grain"]]
    assert sorted(note.text for note in workflow.run(team.admin, run_id).review.notes) == sorted(
        e.email for e in stewards
    )
    assert [run.state for run in workflow.history(team.admin).runs] == ["finished"] * 6
    assert verify(team.home).faults == ()
