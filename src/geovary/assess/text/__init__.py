"""A fit in sentences: captions, findings and a methods paragraph."""
