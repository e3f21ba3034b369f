"""From a Plan to a Report: analyze, measure, predict, explain and sweep."""
