"""One HTML file that opens offline. It has no script, and its charts follow the window."""
