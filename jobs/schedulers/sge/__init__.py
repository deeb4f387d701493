"""Grid Engine. Quirks were seen on 8.1.9."""
