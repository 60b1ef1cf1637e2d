"""Layouts say which images and labels form each split. What a dataset declares always wins."""
