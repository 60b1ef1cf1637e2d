"""The classification datasets that mmevit's configs use."""
