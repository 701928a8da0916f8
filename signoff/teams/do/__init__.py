"""The supervisor's router: it chooses the stages of `signoff do`, by a model or by rules."""
