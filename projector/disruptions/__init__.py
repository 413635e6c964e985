"""What stopped pods from outside their batch scheduler. It is built once, for every scheduler, from the shared rows."""
