"""What one scheduling cycle decides about each queue's head."""
