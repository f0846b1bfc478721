"""Entities' stage of the pipeline, with its labels, reasons and incidents."""
