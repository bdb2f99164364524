"""Train, compare and apply models of a trait, and choose bands."""
