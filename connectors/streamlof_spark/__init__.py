"""Score Spark DataFrames with streamlof."""
