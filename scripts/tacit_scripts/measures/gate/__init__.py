"""Measures a guard at pending calls, on sources that it was not fitted on."""
