
-- From 0.1.0.  The numbered files follow, and replace every function and view that this leaves.
