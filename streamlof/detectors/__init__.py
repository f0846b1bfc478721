"""The public detectors: their settings, and one interface over a stream."""
