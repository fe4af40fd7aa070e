"""Every file that holds a model or a checkpoint: its layout, tags, versions and migrations."""
