"""From pixels to batches, and the bridge to tf.data, which schedules that work."""
