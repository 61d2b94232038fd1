"""All that needs torch. Each name is imported on first use, so one method does not load another's."""
