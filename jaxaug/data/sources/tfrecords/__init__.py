"""`TFRecords`."""
