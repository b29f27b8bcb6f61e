"""Inference, and nothing else: posteriors that are exact, by quadrature, or by particles."""
