"""Speed measurements. Run them on an otherwise idle machine."""
