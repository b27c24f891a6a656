"""Joint draws, simulated responses, residuals and the chains of a sampled fit."""
