"""What an archive holds, and what is wrong with it."""
