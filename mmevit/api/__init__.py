"""The workflows as plain functions. Each command calls one of them."""
