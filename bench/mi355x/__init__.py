"""Tests mlac on an MI355X, times it beside AITER, and writes a report to send back."""
