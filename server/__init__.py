"""The HTTP layer around the pages: configuration, access control and media routes."""
