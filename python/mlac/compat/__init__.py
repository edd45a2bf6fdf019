"""Stand-ins for other libraries' attention functions, with their signatures and conventions.

They differ in one result: a row that sees no key has `lse` = -inf, so that it can be merged.
"""
