"""How notices go out, and what became of them. For admins."""

import streamlit as st

from pages._ui import showing_errors, tables, text
from pages._ui.session import current_user
from recon_core import workflow
from recon_core.text import counted
from recon_core.web import states
from recon_core.workflow import Channel, Delivery, Encryption, MailServer

_PAGE = 25
_ENCRYPTIONS = {Encryption.STARTTLS: "STARTTLS (port 587)", Encryption.TLS: "TLS (port 465)", Encryption.NONE: "None"}


def email(stored: MailServer | None) -> None:
    text.heading("Email")
    text.plain("Each notice goes to the people it is for." if stored else "Not set up.", quiet=True)
    old = stored or MailServer("", 587, "")
    with st.form(f"mail-{saves}", border=False):
        left, middle, right = st.columns([3, 2, 3])
        host = left.text_input("Mail server", old.host, placeholder="mail.example.com")
        port = middle.number_input("Port", 1, 65_535, old.port)
        at = list(_ENCRYPTIONS).index(old.encryption)
        encryption = right.selectbox("Encryption", _ENCRYPTIONS, at, _ENCRYPTIONS.__getitem__)
        sender = st.text_input("Send from", old.sender, placeholder="recon@example.com")
        left, right = st.columns(2)
        username = left.text_input("User name (if it needs one)", old.username, autocomplete="off")
        kept = "Stored. Leave empty to keep it" if old.username else ""
        password = right.text_input("Password", type="password", placeholder=kept, autocomplete="new-password")
        if st.form_submit_button("Save the mail server", type="primary"):
            with showing_errors():
                workflow.set_mail_server(me, MailServer(host, port, sender, encryption, username), password)
                saved()
    if stored:
        channel_actions(Channel.EMAIL, f"The server took a test for {me.email}. Check that it arrives.")


def webhook(host: str | None) -> None:
    text.heading("Webhook for Slack or Teams")
    text.plain(f"Every notice is posted to a webhook at {host}." if host else "Not set up.", quiet=True)
    with st.form(f"webhook-{saves}", border=False):
        kept = "Stored. Enter another to replace it" if host else "https://"
        url = st.text_input("Webhook address", type="password", placeholder=kept, autocomplete="off")
        text.plain("Whoever reads that channel sees the name and the counts of every reconciliation.", quiet=True)
        if st.form_submit_button("Save the webhook", type="primary"):
            with showing_errors():
                workflow.set_webhook(me, url)
                saved()
    if host:
        channel_actions(Channel.WEBHOOK, "The webhook took a test.")


def saved() -> None:
    # New forms, so that the secret leaves the browser.
    st.session_state["notice-saves"] = saves + 1
    st.rerun()


def channel_actions(channel: Channel, success: str) -> None:
    actions = st.container(horizontal=True)
    test, stop = actions.button("Send a test", key=f"test-{channel}"), actions.button("Turn off", key=f"off-{channel}")
    with showing_errors():
        if test:
            workflow.send_test_notice(me, channel)
            text.notice(success, states.DONE)
        if stop:
            workflow.remove_channel(me, channel)
            saved()


def state(delivery: Delivery) -> str:
    if delivery.sent_at:
        return f"✓ Sent {text.when(delivery.sent_at)}"
    if delivery.error is None:
        return "… Waiting for a worker"
    then = f"Next attempt {text.when(delivery.next_at)}" if delivery.next_at else "Given up"
    return f"✕ Attempt {delivery.attempts} failed. {then}. {delivery.error}"


me, saves = current_user(), st.session_state.get("notice-saves", 0)
text.title(
    "Notices",
    "An approval or a signature wanted, a finding assigned, a run failed, a verdict changed. Never a row's values.",
)
status = workflow.notice_status(me, limit=0)
with st.container():
    if status.failing:
        with st.container(horizontal=True, vertical_alignment="center"):
            text.notice(
                f"{counted(status.failing, 'notice')} could not be delivered. The list below says why.", states.FAILED
            )
            if st.button("Try again now"):
                workflow.retry_notices(me)
                st.rerun()
    if status.local_links:
        text.notice("Links in notices work on this machine only. Set `RECON_PUBLIC_URL` to change that.", states.NOTICE)

left, right = st.columns([3, 2], gap="medium")
with left, st.container(border=True):
    email(status.mail_server)
with right, st.container(border=True):
    webhook(status.webhook_host)

text.heading("Deliveries")
if not status.total:
    text.plain(
        "Nothing has been sent yet. Notices start with what happens after email or a webhook is set up.", quiet=True
    )
    st.stop()
listing = st.container()
page = workflow.notice_status(me, offset=tables.offset(status.total, _PAGE, "deliveries"), limit=_PAGE).deliveries
rows = [(text.when(each.created_at), each.recipient or "The webhook", each.subject, state(each)) for each in page]
with listing:
    tables.table(tables.TextTable(("Made", "To", "Notice", "State"), rows, labels=4), "rc-runs")
