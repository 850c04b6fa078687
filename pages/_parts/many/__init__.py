"""The parts of the Many tables page."""
