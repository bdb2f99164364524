"""What point clouds and surface models share."""
