"""The asset graph. An asset body loads, calls one stage of the study, and reports."""
