"""`tile-explorer grade`: a folder of hand-ins, held to a teacher's exercises."""
