"""The posterior of model selection: each candidate's probability, and its view of the field."""
