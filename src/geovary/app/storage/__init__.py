"""What the app keeps on the disk: its folder, the project and its fits."""
