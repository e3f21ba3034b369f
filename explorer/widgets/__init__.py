"""Controls and dashboards. No arithmetic."""
