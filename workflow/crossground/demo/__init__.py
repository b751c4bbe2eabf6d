"""A seeded corpus of drawn scenes, written in the formats of the real data sets."""
