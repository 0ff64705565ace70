"""The backend that Label Studio calls, and its own pages."""
