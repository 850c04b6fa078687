"""Finds every action that the code can put in the trail, by reading its source."""

import ast
from importlib import import_module
from inspect import ismodule

from recon_core.workflow import Action, MatchAction, NoteAction, ReplyAction, RunState
from tests.support.browser import ROOT

# What can stand between the braces of an action that is an f-string.
FILLED = {
    "f'run.{state}'": (RunState.FAILED, RunState.CANCELLED),
    "f'run.{action}'": (Action.SIGNED, Action.DECLINED, Action.WITHDRAWN),
    "f'version.{action}'": (Action.APPROVED, Action.REJECTED),
    "f'review.{action}'": tuple(NoteAction),
    "f'reply.{action}'": tuple(ReplyAction),
    "f'match.{action}'": tuple(MatchAction),
}
# These hand on the action that they were given.
RELAYS = {("recon_core.workflow.base.access", "action"), ("recon_core.store.trail", "action")}


def recordable():
    found = set()
    for path in (ROOT / "recon_core").rglob("*.py"):
        module = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Call) and (action := _action(module, node)):
                found.update(_values(module, action))
    return found


def _action(module, call):
    called = ast.unparse(call.func)
    if called == "trail.append" or (called, module) == ("_add", "recon_core.store.trail"):
        return call.args[2]
    owner, _, name = called.rpartition(".")
    if name != "record" or not owner or not module.startswith("recon_core.workflow"):
        return None
    # A transaction's method, under whatever name the transaction has, and not some module's function.
    return None if ismodule(getattr(import_module(module), owner, None)) else call.args[0]


def _values(module, node):
    written = ast.unparse(node)
    match node:
        case ast.Constant(value):
            return [value]
        case ast.IfExp(_, body, orelse):
            return [*_values(module, body), *_values(module, orelse)]
        case ast.JoinedStr([ast.Constant(start), _]) if written in FILLED:
            return [f"{start}{each}" for each in FILLED[written]]
        case ast.Name(name) if (module, name) in RELAYS:
            return []
        case ast.Name(name) if name.isupper():
            return [getattr(import_module(module), name)]
    raise AssertionError(f"{module} records the action {written}. Say in {__name__} what that can be.")
