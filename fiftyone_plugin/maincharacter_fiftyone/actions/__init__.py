"""What users call: compute, rescore, fit, report, and the trip to Label Studio."""
