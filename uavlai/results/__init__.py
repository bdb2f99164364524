"""What a run gives: its tables, its record and the meaning of its columns."""
