"""The columns that summaries, maps and growth curves show unasked. Of each kind, the first is the best."""

COVER = ("rgb_cover", "hsi_cover", "lidar_cover", "dsm_cover")
HEIGHT = ("lidar_h95", "dsm_h95")
GREENNESS = ("hsi_ndvi_plot",)
PLANT_AREA = ("lidar_pai",)

# A surface model's cover may count ridges as crop, so it is not used where crop cover is needed.
CROP_COVER = COVER[:-1]
MOST_TELLING = (*PLANT_AREA, *GREENNESS, *CROP_COVER, *HEIGHT, "rgb_gli")
SUMMARY = ("rgb_cover", "hsi_cover", "hsi_ndvi", "lidar_h95", "lidar_cover", "lidar_pai", "dsm_h95")
CURVES = ("rgb_cover", "hsi_cover", "hsi_ndvi_plot", "lidar_h95", "lidar_pai", "dsm_h95")
