import ssl
from dataclasses import replace
from datetime import timedelta
from ipaddress import ip_address

import pytest
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from recon_core import workflow
from recon_core.agreement import Agreement
from recon_core.errors import ReconError
from recon_core.store.tables import NoticeRow, now
from recon_core.workflow import Channel, Encryption, MailServer, Refused
from recon_core.workflow.notices import composing, delivering
from recon_core.workflow.notices.sending import Message, webhook_payload
from tests.support import groups, homes, receivers
from tests.support.programs import free_port, until
from tests.support.stores import at_once, on_both_stores


def plain_server(port):
    return MailServer("127.0.0.1", port, "recon@example.com", Encryption.NONE)


@pytest.fixture
def box(team):
    with receivers.mail_server() as server:
        workflow.set_mail_server(team.admin, plain_server(server.port))
        yield server


@pytest.fixture
def hook(team):
    with receivers.webhook() as receiver:
        workflow.set_webhook(team.admin, receiver.url)
        yield receiver


def test_people_hear_of_what_needs_them_and_never_of_a_row(team, box, hook):
    everything = []

    def news():
        workflow.deliver_notices(team.home)
        everything.extend(mail.get_content() for _, mail in box.mails)
        found = sorted((mail["Subject"].split(":")[0], to.split("@")[0]) for (to,), mail in box.mails)
        box.mails.clear()
        return found

    orders = homes.proposed(team, assignee=team.steward.email)
    homes.finished_run(team, orders)
    assert news() == [("Approval wanted", "billing"), ("Approval wanted", "warehouse")]
    homes.approve_latest(team, orders)
    run_id = homes.finished_run(team, orders)
    wanted = [("Signature wanted", "billing"), ("Signature wanted", "warehouse")]
    assert news() == [("2 findings assigned", "steward"), *wanted]
    homes.sign(team.source_owner, run_id)
    assert news() == wanted[1:]
    homes.finished_run(team, orders)
    assert news() == wanted
    homes.finished_run(team, orders, target=homes.MATCHING)
    minders = ("billing", "steward", "warehouse")
    assert news() == [("Now reconciled", name) for name in minders] + wanted
    workflow.start_run(team.steward, orders, homes.files(team.steward, target="Cedar,amount\n1,2.00\n"))
    workflow.run_queued(team.home)
    assert news() == [("Run failed", name) for name in minders]
    assert len(hook.posts) == 8
    text = repr([everything, hook.posts])
    assert f"{team.home.url}/result?run={run_id}" in text and "2 differences" in text
    assert [value for value in ("A-100", "Cedar", "31.35", "20.20") if value in text] == []


def subjects(team, box, at=None):
    workflow.deliver_notices(team.home, at)
    found = sorted((mail["Subject"], to.split("@")[0]) for (to,), mail in box.mails)
    box.mails.clear()
    return found


def test_an_author_hears_of_a_rejection_and_owners_of_a_trial_that_they_can_now_sign(team, box):
    orders = homes.proposed(team, name="Orders")
    homes.finished_run(team, orders)
    subjects(team, box)
    workflow.reject(team.source_owner, orders, 1, "A-1002 is a test order")
    workflow.deliver_notices(team.home)
    assert "A-1002" not in box.mails[0][1].get_content()
    assert subjects(team, box) == [("Terms rejected: Orders", "steward")]
    homes.approve_latest(team, orders)
    assert subjects(team, box) == [("Signature wanted: Orders", "billing"), ("Signature wanted: Orders", "warehouse")]


@pytest.mark.parametrize(("most", "lines", "more"), [(12, 3, False), (2, 2, True)])
def test_the_tables_of_a_group_share_one_notice(team, box, hook, tmp_path, monkeypatch, most, lines, more):
    monkeypatch.setattr(composing, "_MOST_TABLES", most)
    group_id = groups.agreed_and_run(team, tmp_path)
    assert subjects(team, box) == []
    workflow.deliver_notices(team.home, now() + composing.GROUP_DELAY)
    text = box.mails[0][1].get_content()
    assert (text.count("It has 0 of 2 signatures"), "There are more" in text) == (lines, more)
    assert f"/many?group={group_id}" in text
    assert subjects(team, box) == [("Signature wanted: The move", name) for name in ("billing", "warehouse")]
    assert len(hook.posts) == 1


def test_a_group_hears_only_of_the_tables_that_still_wait(team, box, tmp_path):
    groups.agreed_and_run(team, tmp_path)
    assert subjects(team, box) == []
    first = next(each for each in workflow.waiting_for(team.source_owner) if each.kind == "sign")
    homes.signed_off(team, first.run_id)
    workflow.deliver_notices(team.home, now() + 2 * composing.GROUP_DELAY)
    texts = [mail.get_content() for _, mail in box.mails]
    assert [(text.count("0 of 2 signatures"), first.name in text) for text in texts] == [(2, False)] * 2


def decline(me, run_id):
    workflow.decline(me, run_id, seen=workflow.run(me, run_id).digest, reason="Explain A-1002")


def test_a_decline_is_told_to_the_preparer_and_the_first_change_to_the_decliner(team, run_id, box):
    decline(team.source_owner, run_id)
    workflow.deliver_notices(team.home)
    assert "A-1002" not in box.mails[0][1].get_content()
    assert subjects(team, box) == [("Run declined: Monthly orders", "steward")]
    for expected in ([("Signature wanted: Monthly orders", "billing")], []):
        workflow.add_note(team.steward, run_id, "It is a test order")
        assert subjects(team, box) == expected


def test_a_reply_is_told_to_whoever_gets_the_finding(team, run_id, box):
    finding = workflow.run(team.steward, run_id).result.findings[0].id
    workflow.assign_finding(team.steward, run_id, finding, team.source_owner.email)
    homes.signed_off(team, run_id)
    subjects(team, box)
    workflow.answer_finding(team.source_owner, run_id, finding, "A test order")
    assert subjects(team, box) == [("1 finding answered: Monthly orders", "steward")]
    workflow.reassign_finding(team.steward, run_id, finding, team.admin.email)
    assert subjects(team, box) == [("1 finding assigned: Monthly orders", "admin")]


def propose(team, orders):
    workflow.save_agreement(team.steward, Agreement.from_dict(homes.terms(grain="Other")), orders)


def fail(team, orders):
    workflow.start_run(team.steward, orders, homes.files(team.steward, target="Cedar,amount\n1,2.00\n"))
    workflow.run_queued(team.home)


def newest(team):
    return workflow.run(team.steward, workflow.history(team.steward).runs[0].id)


def assign(team, orders):
    workflow.assign_finding(team.admin, newest(team).id, newest(team).result.findings[0].id, team.steward.email)


def close(team, orders):
    workflow.close_finding(team.steward, newest(team).id, newest(team).result.findings[0].id, "Done")


def reconcile(team, orders):
    homes.finished_run(team, orders, target=homes.MATCHING)


# What makes a notice, and what makes it untrue.
OVERTAKEN = {
    "Approval wanted": (propose, homes.approve_latest),
    "Terms rejected": (
        lambda team, orders: (propose(team, orders), workflow.reject(team.source_owner, orders, 2, "No")),
        homes.approve_latest,
    ),
    "Signature wanted": (homes.finished_run, lambda team, _: homes.signed_off(team, newest(team).id)),
    "Run declined": (lambda team, _: decline(team.source_owner, newest(team).id), homes.finished_run),
    "Now reconciled": (reconcile, homes.finished_run),
    "Run failed": (fail, homes.finished_run),
    "1 finding assigned": (assign, close),
}


@pytest.mark.parametrize("what", OVERTAKEN)
def test_a_notice_that_ceased_to_be_true_while_it_waited_is_dropped(team, orders, run_id, hook, what):
    def listed():
        return [each for each in workflow.notice_status(team.admin).deliveries if each.subject.startswith(what)]

    hook.status = 500
    for change, waiting in zip(OVERTAKEN[what], (1, 0), strict=True):
        change(team, orders)
        workflow.deliver_notices(team.home, now() + delivering.WAITS[0] * 2 * (1 - waiting))
        assert len(listed()) == waiting


def test_a_notice_that_waited_says_what_is_true_now_and_only_to_those_still_there(team, orders):
    port = free_port()
    workflow.set_mail_server(team.admin, plain_server(port))
    run_id = homes.finished_run(team, orders, target=homes.MATCHING)
    fail(team, homes.agreed(team, name="Refunds"))
    with team.home.write() as db:
        for name in ("admin", "steward"):
            words = {"subject": "From an earlier release", "body": "", "path": "/", "recipient": f"{name}@example.com"}
            db.add(NoticeRow(channel="email", **words, created_at=now(), next_at=now()))
    workflow.deliver_notices(team.home)
    homes.sign(team.source_owner, run_id)
    workflow.set_active(team.admin, team.steward.email, False)
    with receivers.mail_server(port) as box:
        workflow.deliver_notices(team.home, now() + delivering.WAITS[0])
    assert sum("It has 1 of 2 signatures" in mail.get_content() for _, mail in box.mails) == 1
    assert subjects(team, box) == [
        ("From an earlier release", "admin"),
        ("Run failed: Refunds", "billing"),
        ("Run failed: Refunds", "warehouse"),
        ("Signature wanted: Monthly orders", "warehouse"),
    ]


def test_a_run_that_is_not_current_changes_no_verdict(team, orders, box):
    propose(team, orders)
    homes.approve_latest(team, orders)
    homes.finished_run(team, orders)
    subjects(team, box)
    homes.finished_run(team, orders, target=homes.MATCHING, number=1)
    assert subjects(team, box) == []


def test_a_name_stays_text_in_headers_and_markup(team, box, hook):
    homes.proposed(team, name="Ü <!channel> & <https://example.com|x>\r\nBcc: x@example.com =?utf-8?q?=0AX:_y?=")
    workflow.deliver_notices(team.home)
    assert sorted(to for to, _ in box.mails) == [["billing@example.com"], ["warehouse@example.com"]]
    mail, (post,) = box.mails[0][1], hook.posts
    assert (mail["Bcc"], mail["X"]) == (None, None)
    assert mail["Subject"].startswith("Approval wanted: Ü <!channel> & <https://example.com|x> Bcc: x@example.com =")
    for text in (post["text"], post["blocks"][0]["text"]["text"]):
        assert "&lt;!channel&gt; &amp;" in text and "<" not in text


@on_both_stores
def test_several_workers_deliver_each_notice_once(team, box, hook):
    for name in "ABC":
        homes.proposed(team, name=name)
    assert at_once(team.home, lambda own, _: workflow.deliver_notices(own), 4)[1] == []
    assert (len(box.mails), len({mail["Message-ID"] for _, mail in box.mails}), len(hook.posts)) == (6, 6, 3)


def test_a_failed_delivery_waits_longer_each_time_and_shows_to_the_admin(team, hook):
    hook.status = 500
    homes.proposed(team)
    workflow.deliver_notices(team.home)
    for attempt, wait in enumerate(delivering.WAITS, start=1):
        (delivery,) = workflow.notice_status(team.admin).deliveries
        assert (delivery.attempts, "status 500" in delivery.error) == (attempt, True)
        workflow.deliver_notices(team.home, delivery.next_at - timedelta(seconds=1))
        assert attempt == 1 or delivery.next_at - now() > wait
        workflow.deliver_notices(team.home, delivery.next_at)
    assert workflow.notice_status(team.admin).deliveries[0].next_at is None
    assert [workflow.undelivered_notices(person) for person in (team.admin, team.steward)] == [1, 0]
    hook.status = 200
    workflow.retry_notices(team.admin)
    workflow.deliver_notices(team.home)
    assert (len(hook.posts), workflow.undelivered_notices(team.admin)) == (1, 0)


def test_mail_waits_for_a_server_that_is_down_and_for_a_worker_that_died(team, orders):
    port = free_port()
    workflow.set_mail_server(team.admin, plain_server(port))
    homes.proposed(team, name="Refunds")
    workflow.deliver_notices(team.home)
    assert workflow.undelivered_notices(team.admin) == 2
    later = now() + delivering.WAITS[0]
    assert delivering._lease(team.home, later)
    with receivers.mail_server(port) as box:
        workflow.deliver_notices(team.home, later)
        assert len(box.mails) == 1
        workflow.deliver_notices(team.home, later + delivering.LEASE)
    assert [mail["Subject"] for _, mail in box.mails] == ["Approval wanted: Refunds"] * 2


def test_a_webhook_that_hangs_stalls_no_run(team, orders, hook):
    hook.gate.clear()
    homes.proposed(team, name="Refunds")
    with workflow.Worker(team.home):
        assert hook.reached.wait(120)
        run = workflow.start_run(team.steward, orders, homes.files(team.steward))
        until(lambda: workflow.run_summary(team.steward, run.id).verdict)
        assert hook.posts == []
        hook.gate.set()


def certified(folder):
    """A server's TLS settings, and the file of the certificate that it signed itself."""
    key, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    dates = now() - timedelta(days=1), now() + timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, *dates)
    names = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    pem, path = serialization.Encoding.PEM, folder / "server.pem"
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(builder.add_extension(names, False).sign(key, hashes.SHA256()).public_bytes(pem) + secret)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context, path


@pytest.mark.filterwarnings("ignore:Session.login_data")
def test_a_login_goes_only_to_a_trusted_server_and_secrets_are_never_shown(team, hook, tmp_path, monkeypatch):
    context, certificate = certified(tmp_path)

    def check(server, session, envelope, mechanism, login):
        return AuthResult(success=login.password == b"mail-password", handled=False)

    with receivers.mail_server(tls_context=context, authenticator=check, auth_required=True) as box:
        server = MailServer("127.0.0.1", box.port, "recon@example.com", Encryption.STARTTLS, "recon")
        workflow.set_mail_server(team.admin, server, "wrong-password")
        with pytest.raises(ReconError, match="certificate"):
            workflow.send_test_notice(team.admin, Channel.EMAIL)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        with pytest.raises(ReconError, match="refused the user name or the password"):
            workflow.send_test_notice(team.admin, Channel.EMAIL)
        workflow.set_mail_server(team.admin, server, "mail-password")
        workflow.set_mail_server(team.admin, replace(server, sender="other@example.com"))
        workflow.send_test_notice(team.admin, Channel.EMAIL)
    assert [(to, mail["From"]) for to, mail in box.mails] == [([team.admin.email], "Recon <other@example.com>")]
    with pytest.raises(Refused, match="Enter it again"):
        workflow.set_mail_server(team.admin, replace(server, port=box.port + 1))
    workflow.send_test_notice(team.admin, Channel.WEBHOOK)
    assert len(hook.posts) == 1
    shown = repr([workflow.notice_status(team.admin), workflow.events(team.admin)]).encode()
    kept = b"".join(path.read_bytes() for path in team.home.path.glob("recon.db*"))
    assert [secret for secret in (b"mail-password", b"very-secret-token") if secret in shown + kept] == []
    workflow.remove_channel(team.admin, Channel.WEBHOOK)
    assert workflow.notice_status(team.admin).webhook_host is None


def test_settings_that_cannot_work_are_refused(team):
    for server, message in [
        (plain_server(0), "port"),
        (replace(plain_server(25), host="127.0.0.1:25"), "with no port"),
        (replace(plain_server(25), sender="recon"), "not an email"),
        (replace(plain_server(25), host="mail.example.com", username="recon"), "unencrypted"),
    ]:
        with pytest.raises(Refused, match=message):
            workflow.set_mail_server(team.admin, server, "password")
    for url in ("file:///tmp/x", "example.com", "http://", "http://127.0.0.1:port/"):
        with pytest.raises(Refused, match="not a web address"):
            workflow.set_webhook(team.admin, url)
    with pytest.raises(Refused, match="not set up"):
        workflow.send_test_notice(team.admin, Channel.EMAIL)


@pytest.mark.parametrize("host", ["prod-01.westeurope.logic.azure.com", "x.environment.api.powerplatform.com"])
def test_a_teams_address_gets_a_card_in_which_names_stay_text(host):
    message = Message("1", "Late: **Cash**", "[One](two)\nThree", "https://recon.example.com/")
    (attachment,) = webhook_payload(host, message)["attachments"]
    card = attachment["content"]
    assert (attachment["contentType"], card["type"]) == ("application/vnd.microsoft.card.adaptive", "AdaptiveCard")
    runs = [(run["type"], run["text"]) for block in card["body"] for run in block["inlines"]]
    assert runs == [("TextRun", "Late: **Cash**"), ("TextRun", "[One](two)"), ("TextRun", "Three")]
    assert card["actions"][0]["url"] == message.link
    assert "blocks" in webhook_payload(f"{host}.example.com", message)


def test_a_notice_opens_the_finding_that_was_given_or_whose_rows_were(team, box, run_id):
    first, second = workflow.run(team.steward, run_id).result.rows.stream()
    workflow.assign_finding(team.steward, run_id, first.finding, team.source_owner.email)
    workflow.assign_differences(team.steward, run_id, [second.id], team.target_owner.email)
    workflow.deliver_notices(team.home)
    mails = {mail["Subject"].split(":")[0]: mail.get_content() for _, mail in box.mails}
    assert f"/result?run={run_id}&finding={first.finding}" in mails["1 finding assigned"]
    assert f"/result?run={run_id}&finding={second.finding}" in mails["1 row assigned"]
