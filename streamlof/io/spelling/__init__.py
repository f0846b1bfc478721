"""Numbers and dates as people write them, turned into the forms that the library takes."""
