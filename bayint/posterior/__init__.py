"""A fit's draws, what they are judged on, and the tables made from them."""
