"""What several sources share: classes, splits, boxes, masks and image files."""
