"""The experiments of the two papers, and audits of a system, on any corpus."""
