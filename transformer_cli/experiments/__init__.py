"""Many runs at once: sweeps over settings and seeds, and comparing what they scored."""
