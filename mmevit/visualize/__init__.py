"""All drawing: pictures, plots and tables."""
