"""Reading logs: cut one down to its excerpts, unwrap those into lines, and find the exceptions among them."""
