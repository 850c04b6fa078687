"""Automatic set-up: `propose_terms` fills in the names, column pairs, key and window for two sides."""

from recon_core.agreement.problems import TermPath
from recon_core.workflow.agreements.setup import shapes
from recon_core.workflow.agreements.setup.form import DraftForm
from recon_core.workflow.agreements.setup.proposals import lookup_name
from recon_core.workflow.agreements.setup.steps import SetupReport, propose_terms
from recon_core.workflow.agreements.setup.surveyor import AnswerCache, Surveyor
from recon_core.workflow.agreements.setup.whole import Proposal, propose_agreement
from recon_core.workflow.agreements.setup.windows import DATE_TYPES

__all__ = [
    "DATE_TYPES",
    "AnswerCache",
    "DraftForm",
    "Proposal",
    "SetupReport",
    "Surveyor",
    "TermPath",
    "lookup_name",
    "propose_agreement",
    "propose_terms",
    "shapes",
]
