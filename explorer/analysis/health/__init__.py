"""What is wrong with a tokenizer's files: its template, its configs and its vocabulary."""

from explorer.analysis.health.configs import config_findings
from explorer.analysis.health.finding import Finding
from explorer.analysis.health.templates import template_findings
from explorer.analysis.health.vocabulary import vocabulary_findings
from explorer.core.tokenizer import Tokenizer

__all__ = ["Finding", "health"]


def health(tokenizer: Tokenizer) -> list[Finding]:
    """The findings, with the faults first."""
    tokenizer.require_ids("check its health")
    findings = [*template_findings(tokenizer), *config_findings(tokenizer), *vocabulary_findings(tokenizer)]
    return sorted(findings, key=lambda finding: not finding.is_fault)
