"""Automatic set-up: `propose_terms` fills in the names, column pairs, key and window for two sides."""

from recon_core.agreement.problems import TermPath
from recon_core.workflow.agreements.setup.form import DraftForm
from recon_core.workflow.agreements.setup.steps import SetupReport, propose_terms
from recon_core.workflow.agreements.setup.surveyor import AnswerCache, Surveyor
from recon_core.workflow.agreements.setup.windows import DATE_TYPES

__all__ = ["DATE_TYPES", "AnswerCache", "DraftForm", "SetupReport", "Surveyor", "TermPath", "propose_terms"]
