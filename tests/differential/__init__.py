"""Seeded random programs, run under the stock tracker and under shmwarden, and compared."""
