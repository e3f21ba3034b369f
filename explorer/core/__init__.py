"""Problems, knobs, the Plan and the Report: the data that every other part passes around."""
