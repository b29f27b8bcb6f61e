"""Tables as people save them, and text that is safe to hand back."""
