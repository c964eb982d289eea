"""Short-term spectral features: cepstra, and the fingerprint that recognises the same audio."""
