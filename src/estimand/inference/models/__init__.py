"""The models that curves are drawn from: of a sample, of its peaks, and of modes in series."""
