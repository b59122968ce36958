"""Stand-ins for other libraries, for scripts that were written against them."""
