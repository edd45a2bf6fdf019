"""mla-tune: finds the fastest schedule of a kernel, and keeps it in a table for the compiler."""
