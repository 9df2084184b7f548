"""Candles: their files and folders, their quality, downloads, and the synthetic market.

Whatever is computed from candles belongs in `dataset`.
"""
