"""API tokens, with which a program acts as one person. `write_as` keeps them to uploading, proposing and running."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import select
from sqlalchemy.orm import Session

from recon_core.agreement import fold_name
from recon_core.store import Home, trail
from recon_core.store.canonical import sha256
from recon_core.store.tables import ApiTokenRow, PersonRow, now
from recon_core.workflow.base.access import live_token, person_view, read_as, write_as
from recon_core.workflow.base.errors import NotFound, Refused
from recon_core.workflow.base.validation import clean_text, storable
from recon_core.workflow.views.admin import ApiToken, NewApiToken, User

PREFIX = "recon_"  # so that a person, or a scanner for secrets, knows one on sight
MAX_TOKEN_NAME = 80
MAX_TOKEN_DAYS = 3650
MAX_TOKENS = 50
USE_NOTED_EVERY = timedelta(minutes=1)  # a program that polls would otherwise write with every call


def make_token(me: User, name: str, days: int | None = 90) -> NewApiToken:
    """Make a token for the user. It lasts `days`, or with None until it is revoked. Only its hash is kept."""
    with write_as(me) as tx:
        name = clean_text(" ".join(name.split()), "token's name", limit=MAX_TOKEN_NAME)
        if days is not None and not 1 <= days <= MAX_TOKEN_DAYS:
            raise Refused(f"A token lasts 1 to {MAX_TOKEN_DAYS:,} days, or until it is revoked. Choose one of those.")
        held = _unrevoked(tx.db, tx.person)
        if fold_name(name) in (fold_name(each.name) for each in held):
            raise Refused(f"You already have a token called `{name}`. Choose another name, or revoke that one first.")
        if len(held) >= MAX_TOKENS:
            raise Refused(f"You have {MAX_TOKENS} tokens, which is the limit. Revoke one that is no longer used.")
        secret = PREFIX + secrets.token_urlsafe(32)
        expires_at = now() + timedelta(days=days) if days else None
        row = ApiTokenRow(token_hash=sha256(secret), person=tx.person, name=name, expires_at=expires_at)
        tx.db.add(row)
        tx.db.flush()
        tx.record("person.token_made", tx.person.email, token=name, expires_at=expires_at)
        return NewApiToken(_view(row), secret)


def my_tokens(me: User) -> tuple[ApiToken, ...]:
    """The user's tokens, newest first. One that has expired is listed until it is revoked."""
    with read_as(me) as tx:
        return tuple(map(_view, _unrevoked(tx.db, tx.person)))


def all_tokens(me: User) -> tuple[ApiToken, ...]:
    """Everyone's tokens, newest first. Admins only."""
    with read_as(me) as tx:
        tx.require_admin("see other people's tokens")
        return tuple(map(_view, _unrevoked(tx.db, None)))


def revoke_token(me: User, token_id: str) -> ApiToken:
    """End one of the user's tokens at once. An admin can end anyone's. Runs that it started go on."""
    with write_as(me) as tx:
        row = tx.db.get(ApiTokenRow, storable(token_id))
        if row is None or not (tx.is_admin or row.person_id == tx.person.id):
            raise NotFound("There is no such token, or it is not yours. Reload the list of tokens.")
        if row.revoked_at is None:
            _revoke(tx.db, tx.person.email, row)
        return _view(row)


def user_for_token(home: Home, secret: str) -> User:
    """The user for whom a token acts, and note its use. Raises `LoginError` with the reason if it does not work."""
    token_hash = sha256(storable(secret))
    with home.read() as db:
        row = live_token(db, token_hash)
        user = User(**vars(person_view(row.person)), home=home, login=token_hash, token=row.name)
        token_id, is_noted = row.id, row.used_at is not None and now() - row.used_at < USE_NOTED_EVERY
    if not is_noted:
        with home.write() as db:
            db.get_one(ApiTokenRow, token_id).used_at = now()
    return user


def revoke_tokens_of(db: Session, actor: str | None, person: PersonRow) -> None:
    for row in _unrevoked(db, person):
        _revoke(db, actor, row)


def _revoke(db: Session, actor: str | None, row: ApiTokenRow) -> None:
    row.revoked_at = now()
    trail.append(db, actor, "person.token_revoked", row.person.email, token=row.name)


def _unrevoked(db: Session, person: PersonRow | None) -> Sequence[ApiTokenRow]:
    query = select(ApiTokenRow).filter_by(revoked_at=None).order_by(ApiTokenRow.created_at.desc())
    return db.scalars(query.filter_by(person_id=person.id) if person else query).all()


def _view(row: ApiTokenRow) -> ApiToken:
    expired = row.expires_at is not None and row.expires_at <= now()
    return ApiToken(row.id, row.name, person_view(row.person), row.created_at, row.expires_at, row.used_at, expired)
