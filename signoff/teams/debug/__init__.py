"""The debug team: triage, specialists, hypotheses, a tested fix."""
