"""Mixed models of field trials: tables in, genotype values out."""
