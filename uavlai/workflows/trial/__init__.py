"""From a table of plots to genotype values and treatment effects."""
