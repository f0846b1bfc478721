"""What a detector has learnt: its fields, its clock and its compiled models, and the way rows reach them."""
