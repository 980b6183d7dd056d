"""Use cases shared by the app, the CLI and the API."""
