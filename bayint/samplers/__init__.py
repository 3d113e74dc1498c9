"""The two engines and their diagnostics. Everything here works on arrays."""
