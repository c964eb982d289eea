"""Word timings and speaker turns: TextGrid, CTM, RTTM and Whisper's JSON."""
