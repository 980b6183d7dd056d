"""Creation of clips from input files: planning, staging, storage and near-duplicate detection."""
