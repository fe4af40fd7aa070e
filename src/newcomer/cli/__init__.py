"""Arguments in, tables out. One file a command."""
