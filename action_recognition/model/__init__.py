"""What has been learned: training, teaching and the stored format."""
