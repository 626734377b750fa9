"""Places that are polled for imagery: folders, buckets, XYZ services and STAC searches."""
