"""Plotly figures, as the JSON that static/js/charts.js draws."""
