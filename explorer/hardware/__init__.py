"""Devices, occupancy, waves, banks and coalescing: pure arithmetic."""
