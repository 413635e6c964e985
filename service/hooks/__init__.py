"""Webhooks: their file, what each has been told, and the sending of what it has not."""
