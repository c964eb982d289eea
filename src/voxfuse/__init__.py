"""Speaker comparison with a calibrated likelihood ratio and the cues it rests on."""
