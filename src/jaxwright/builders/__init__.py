"""The kinds of build."""
