"""Things to take away: stand-alone source, and pages that need no network."""
