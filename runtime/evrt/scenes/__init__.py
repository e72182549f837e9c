"""The simulator: labelled scenes for the demo, for calibration and for training."""
