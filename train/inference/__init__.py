"""A trained model: loading it, evaluating it, predicting and exporting."""
