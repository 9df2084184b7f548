"""What each part of the study's report shows. The templates named `study_*` lay it out."""
