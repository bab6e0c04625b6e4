"""Many runs and sandboxes at once, with seeded kills."""
