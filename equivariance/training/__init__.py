"""The one loop, the device step, checkpoints and metric writers."""
