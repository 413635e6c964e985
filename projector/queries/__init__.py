"""The named queries on the tables that all schedulers share. A `History` has one of each class."""
