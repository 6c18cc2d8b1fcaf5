"""What real captures bring: cameras, videos, masks and the geometry of a turntable."""
