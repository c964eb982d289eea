"""Who speaks when: segmenters, clustering and the result."""
