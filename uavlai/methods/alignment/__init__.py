"""How far one flight lies from another."""
