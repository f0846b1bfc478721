"""The HTML report. A `Recorder` takes scored batches in flat memory, and makes one self-contained page."""

from streamlof.reports.recorder import Recorder
from streamlof.reports.rendering import Report

__all__ = ["Recorder", "Report"]
