"""The saliency method: DINO, a normalised cut, mask refinement and B-CMax (Arja et al.)."""
