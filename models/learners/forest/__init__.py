"""Random forests and extra trees: growing, mapping, exact SHAP values and export."""
