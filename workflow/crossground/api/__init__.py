"""The parts of the public API that join several layers. Import them from `crossground`."""
