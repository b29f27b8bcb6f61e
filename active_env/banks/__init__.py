"""Banks of test items: 1PL to 4PL tables in the layouts of catR and mirt."""

from active_env.banks.items import Bank, BankProblem, Item, choices, question
from active_env.banks.reader import read_bank

__all__ = ["Bank", "BankProblem", "Item", "choices", "question", "read_bank"]
