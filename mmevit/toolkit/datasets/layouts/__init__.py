"""Layouts say which pictures and labels form each split. What a set declares always wins."""
