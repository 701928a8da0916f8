"""The research team: subjects and questions in, a grid of quoted answers out."""
