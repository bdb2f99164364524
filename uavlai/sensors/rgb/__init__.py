"""RGB orthomosaics."""
