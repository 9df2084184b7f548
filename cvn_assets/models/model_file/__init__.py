"""The container of a saved model, and what it holds beside its trees and its calibrator.

The fields of these classes are the stored format: files of every earlier version must still load. Nothing
here trains or scores.
"""
