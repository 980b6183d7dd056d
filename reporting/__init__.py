"""Records, text, tables and figures shared by the app, the CLI and the report."""
