"""The Python and notebook front end: what `import signoff` offers."""
